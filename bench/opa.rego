# OPA checks only the call against a list. It parses the whole body, and verifies no token.
package bench

default allow := false

allow if input.args.record in data.granted[input.tool]
