package lint

import (
	"cmp"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

var vendors = []string{"openai", "openai-chat", "anthropic", "gemini"}

// checkVendors reports each tool that cannot be encoded for a vendor, and returns
// the findings that apply only to the tool list as a whole.
func checkVendors(tools []*checkedTool) []Finding {
	var encodable []*wield.Tool
	seenNames := map[string]bool{}
	for _, t := range tools {
		if seenNames[t.Name()] {
			t.addFinding(Finding{Rule: "vendor", Severity: Error}, "another tool has this name, which no vendor allows; rename one")
			continue
		}
		seenNames[t.Name()] = true
		if message := describeRejection(t.Tool); message != "" {
			t.addFinding(Finding{Rule: "vendor", Severity: Error}, "%s", message)
		} else if !t.ignoresRule("vendor") {
			encodable = append(encodable, t.Tool)
		}
	}
	if message := describeRejection(encodable...); message != "" {
		f := Finding{Rule: "vendor", Severity: Error, Message: message}
		return []Finding{tools[0].locateFinding(f)}
	}
	return nil
}

// describeRejection returns a message that lists the vendors that would reject tools and the reason, or else "".
func describeRejection(tools ...*wield.Tool) string {
	var rejecting []string
	reason := ""
	for _, vendor := range vendors {
		if _, err := provider.ToolsJSON(vendor, tools...); err != nil {
			rejecting = append(rejecting, vendor)
			reason = cmp.Or(reason, strings.TrimPrefix(err.Error(), "provider: "+vendor+": "))
		}
	}
	if rejecting == nil {
		return ""
	}
	return strings.Join(rejecting, ", ") + " would refuse the request: " + reason
}
