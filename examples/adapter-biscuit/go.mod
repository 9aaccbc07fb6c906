module github.com/remit/remit/examples/adapter-biscuit

go 1.26.8

require (
	github.com/biscuit-auth/biscuit-go/v2 v2.2.0
	google.golang.org/protobuf v1.36.12
)

require github.com/alecthomas/participle/v2 v2.0.0 // indirect
