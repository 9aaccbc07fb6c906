package scope_test

import (
	"fmt"
	"log"

	"github.com/remit/remit/reason"
	"github.com/remit/remit/scope"
)

func ExampleScope_Allows() {
	docs, err := scope.Parse([]byte(`{"read_file": {"path": {"constraint_type": "path_containment", "root": "/srv/docs"}}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(docs.Allows("read_file", []byte(`{"path": "/srv/docs/a.md"}`)))

	err = docs.Allows("read_file", []byte(`{"path": "/srv/docs/../keys"}`))
	fmt.Println(reason.Of(err))
	fmt.Println(err)
	// Output:
	// <nil>
	// argument_out_of_scope
	// read_file: path "/srv/docs/../keys" is not under "/srv/docs"
}

func ExampleScope_Contains() {
	parent, _ := scope.Parse([]byte(`{"refund": {"amount": {"constraint_type": "range", "min": 1, "max": 100}}}`))
	child, _ := scope.Parse([]byte(`{"refund": {"amount": {"constraint_type": "range", "min": 1, "max": 20}}}`))
	fmt.Println(parent.Contains(child))
	fmt.Println(child.Contains(parent))
	// Output:
	// <nil>
	// refund: amount 1..100 does not narrow the parent's 1..20
}
