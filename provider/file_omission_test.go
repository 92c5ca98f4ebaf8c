package provider_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

// newFileRejectingModel returns a model that responds with rejection to any request that contains rejectedFile.
func newFileRejectingModel(t *testing.T, wire string, rejectedFile wield.File, rejection httpReply) (wield.Model, *fakeServer) {
	t.Helper()
	s := new(fakeServer)
	transport := roundTripper(func(req *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(req.Body)
		req.Body, s.replies = io.NopCloser(bytes.NewReader(body)), []httpReply{newOKReply(minimalReplies[wire])}
		if strings.Contains(string(body), encodeBase64(rejectedFile)) {
			s.replies[0] = rejection
		}
		return s.RoundTrip(req)
	})
	return openWithTransport(t, transport, specs[wire], provider.Logger(slog.New(slog.NewTextHandler(&s.log, nil)))), s
}

func encodeBase64(f wield.File) string { return base64.StdEncoding.EncodeToString(f.Data) }

func appendFileResult(history []wield.Message, files ...wield.File) []wield.Message {
	id := fmt.Sprint("c", len(history))
	return append(history[:len(history):len(history)], newAssistantMessage(newCall(id, "weather", "{}")), newResultMessage(id, "weather", "A map.", files...))
}

var (
	acceptedImage = wield.File{MediaType: "image/png", Data: []byte("a good image")}
	rejectedImage = wield.File{MediaType: "image/png", Data: []byte("a refused image")}
	rejectedPDF   = wield.File{MediaType: "application/pdf", Data: []byte("a refused document")}
)

func TestRejectedFileIsReplacedWithNote(t *testing.T) {
	rejections := []httpReply{
		{status: 500, body: `{"error":{"code":500,"message":"image input is not supported - hint: you may need to provide the mmproj"}}`},
		{status: 400, body: `{"error":{"message":"Invalid content type. image_url is only supported by certain models."}}`},
		{status: 404, body: `{"error":{"message":"No endpoints found that support image input"}}`},
		{status: 422, body: `{"error":{"message":"参数错误"}}`},
	}
	for _, wire := range wires {
		for _, rejection := range rejections {
			model, s := newFileRejectingModel(t, wire, rejectedImage, rejection)
			history := appendFileResult(helloMessages, rejectedImage, wield.File{MediaType: "text/plain", Data: []byte("Legend.")})
			for _, requests := range []int{2, 3} { // the second turn omits the file without a failed request
				runTurn(t, model, &wield.Request{Messages: history}).assertReply(t, "Done.", nil, wield.FinishStop)
				assertContains(t, s.getLastBody(), "A map.", "(image/png), which cannot be shown", "Legend.")
				if len(s.bodies) != requests {
					t.Errorf("%s: %d requests, expected %d", wire, len(s.bodies), requests)
				}
			}
			if n := strings.Count(s.log.String(), "refused an image"); n != 1 {
				t.Errorf("%s: logged %d times", wire, n)
			}
			runTurn(t, model, &wield.Request{Messages: []wield.Message{wield.NewMessage(wield.RoleUser, rejectedImage)}}).
				assertError(t, expectedError{kind: wield.KindBadRequest})
		}
	}
}

func TestOnlyRejectedFilesAreOmitted(t *testing.T) {
	rejection := httpReply{status: 400, body: `{"error":{"message":"Could not process it."}}`}
	for _, wire := range wires {
		model, s := newFileRejectingModel(t, wire, rejectedImage, rejection)
		history := helloMessages
		for _, file := range []wield.File{acceptedImage, rejectedImage, acceptedImage} {
			history = appendFileResult(history, file)
			runTurn(t, model, &wield.Request{Messages: history}).assertReply(t, "Done.", nil, wield.FinishStop)
		}
		assertContains(t, s.getLastBody(), encodeBase64(acceptedImage), "cannot be shown", encodeBase64(acceptedImage))

		model, s = newFileRejectingModel(t, wire, rejectedPDF, rejection)
		runTurn(t, model, &wield.Request{Messages: appendFileResult(helloMessages, rejectedPDF, acceptedImage)}).assertReply(t, "Done.", nil, wield.FinishStop)
		assertContains(t, s.getLastBody(), "cannot be shown", encodeBase64(acceptedImage))
	}
}

func TestUnrelatedErrorOmitsNoFile(t *testing.T) {
	rejection := httpReply{status: 400, body: `{"error":{"message":"No such model."}}`}
	s := &fakeServer{replies: []httpReply{rejection, rejection, newOKReply(minimalReplies["chat"])}}
	model, req := s.openModel(t, specs["chat"]), &wield.Request{Messages: appendFileResult(helloMessages, acceptedImage)}
	assertContains(t, runTurn(t, model, req).requireError(t, expectedError{kind: wield.KindBadRequest}).Message, "No such model.")
	runTurn(t, model, req).assertReply(t, "Done.", nil, wield.FinishStop)
	assertContains(t, s.getLastBody(), encodeBase64(acceptedImage))
}
