// Package auth says who is calling.
package auth

// Admin is the name of the user that the first start makes.
const Admin = "admin"

// Caller is the user behind a request.
type Caller struct {
	Name string
	// Source is the address that the request came from.
	Source string
}

// Server is the caller of what cmpd does unasked.
var Server = Caller{Name: "cmpd"}
