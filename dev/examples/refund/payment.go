package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/wield/wield"
)

// A Payment is a refund request to the payment API. Key is its idempotency key.
type Payment struct {
	Key   string `json:"-"`
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

// newHTTPPayer returns a function that posts a payment to url.
func newHTTPPayer(url string) func(context.Context, Payment) error {
	return func(ctx context.Context, p Payment) error {
		body, err := json.Marshal(p)
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Idempotency-Key", p.Key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil { // the request may have reached the server
			return fmt.Errorf("%w: %w", wield.ErrUnknownOutcome, err)
		}
		defer resp.Body.Close()
		switch {
		case resp.StatusCode >= 500:
			return fmt.Errorf("%w: the payment API returned %s", wield.ErrUnknownOutcome, resp.Status)
		case resp.StatusCode >= 300:
			return wield.Errorf("The payment was refused.")
		}
		return nil
	}
}

// newPrintingPayer returns a function that only prints a payment to out.
func newPrintingPayer(out io.Writer) func(context.Context, Payment) error {
	return func(_ context.Context, p Payment) error {
		_, err := fmt.Fprintf(out, "[simulated payment] %d cents for %s, key %s\n", p.Cents, p.Order, p.Key)
		return err
	}
}
