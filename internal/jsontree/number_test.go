package jsontree_test

import (
	"encoding/json"
	"math/big"
	"testing"

	"github.com/wield/wield/internal/jsontree"
)

// FuzzNumbers compares the arithmetic on literals with math/big.
func FuzzNumbers(f *testing.F) {
	seeds := []string{"0", "-0", "0.0e5", "9", "10", "-10", "1e1", "100E-1", "0.10", "-0.011e+3", "1e1000", "9007199254740993", "01", "1.", "-"}
	for _, a := range seeds {
		for _, b := range seeds {
			f.Add(a, b)
		}
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if !jsontree.IsNumber(a) || !jsontree.IsNumber(b) {
			return
		}
		if !json.Valid([]byte(a)) {
			t.Fatalf("%q is not a JSON number", a)
		}
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		if got, expected := jsontree.CompareNumbers(a, b), x.Cmp(y); got != expected {
			t.Errorf("CompareNumbers(%s, %s) = %d, expected %d", a, b, got, expected)
		}
		if same := jsontree.NewNumber(a).Canonical() == jsontree.NewNumber(b).Canonical(); same != (x.Cmp(y) == 0) {
			t.Errorf("the canonical forms of %s and %s: same is %v", a, b, same)
		}
		plain, isInteger := jsontree.FormatInteger(a)
		if isInteger != x.IsInt() || isInteger && plain != x.Num().String() && x.Num().BitLen() < 3*jsontree.MaxDigits {
			t.Errorf("FormatInteger(%s) = %s, %v", a, plain, isInteger)
		}
	})
}
