// Package sdks compares wield's wires with the vendors' official Go SDKs. Its tests
// run the same conversation through each and compare the requests, and decode the
// same recorded replies with each and compare the calls.
package sdks
