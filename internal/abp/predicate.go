package abp

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/remit/remit/internal/abp/wire"
)

const maxPredicateNodes = 256

var (
	operator    = need("op", text)
	pathOperand = need("path", array(text, 1, 0))
	comparison  = object(operator, pathOperand, need("value", rule{}))
	junction    = object(operator, need("args", array(rule{}, 1, 0)))
	operators   = map[string]rule{
		"and": junction, "or": junction, "not": object(operator, need("args", array(rule{}, 1, 1))),
		"eq": comparison, "ne": comparison, "lt": comparison, "lte": comparison, "gt": comparison, "gte": comparison,
		"in":      object(operator, pathOperand, need("values", array(rule{}, 0, 0))),
		"present": object(operator, pathOperand), "absent": object(operator, pathOperand),
	}
)

// CheckPredicate checks a predicate's form, and that each of its paths starts at one of ports.
func CheckPredicate(predicate any, ports []string) error {
	check := predicateCheck{declared: func(port string) bool { return slices.Contains(ports, port) }}
	return check.node(predicate)
}

type predicateCheck struct {
	declared func(port string) bool
	nodes    int
}

func (c *predicateCheck) node(v any) error {
	if c.nodes++; c.nodes > maxPredicateNodes {
		return wire.PredicateNodesExceeded.At()
	}
	if err := anyObject.validate(v); err != nil {
		return err
	}
	predicate := v.(wire.Object)
	op, isText := predicate["op"].(string)
	operands, known := operators[op]
	switch {
	case !wire.Has(predicate, "op"):
		return wire.MissingRequiredField.At("op")
	case !isText:
		return wire.InvalidType.At("op")
	case !known:
		return wire.PredicateOpUnknown.At("op")
	}
	if err := operands.validate(predicate); err != nil {
		return err
	}
	if path, ok := wire.Strings(predicate["path"]); ok && !c.declared(path[0]) {
		return wire.PredicatePathUnresolved.At("path")
	}
	for i, argument := range wire.Get[wire.Array](predicate, "args") {
		if err := c.node(argument); err != nil {
			return wire.Under(err, "args", i)
		}
	}
	return nil
}

// Evaluate decides a predicate that has passed CheckPredicate.
func Evaluate(predicate any, ports wire.Object) (bool, error) {
	node := predicate.(wire.Object)
	op := node["op"].(string)
	if arguments, ok := node["args"].(wire.Array); ok {
		return combine(op, arguments, ports)
	}
	value, found := resolve(ports, node["path"].(wire.Array))
	switch {
	case op == "present" || op == "absent":
		return found == (op == "present"), nil
	case !found:
		return false, wire.PredicatePathUnresolved.At("path")
	case op == "eq" || op == "ne":
		return wire.Equal(value, node["value"]) == (op == "eq"), nil
	case op == "in":
		form := string(wire.Canonical(value))
		return slices.ContainsFunc(node["values"].(wire.Array), func(item any) bool { return string(wire.Canonical(item)) == form }), nil
	}
	order, ordered := compare(value, node["value"])
	if !ordered {
		return false, wire.PredicatePathUnresolved.At("path")
	}
	return map[string]bool{"lt": order < 0, "lte": order <= 0, "gt": order > 0, "gte": order >= 0}[op], nil
}

// combine evaluates every argument, so that a fault is never hidden by a short cut.
func combine(op string, arguments wire.Array, ports wire.Object) (bool, error) {
	held := 0
	for i, argument := range arguments {
		holds, err := Evaluate(argument, ports)
		if err != nil {
			return false, wire.Under(err, "args", i)
		}
		if holds {
			held++
		}
	}
	return map[string]bool{"and": held == len(arguments), "or": held > 0, "not": held == 0}[op], nil
}

func resolve(v any, path wire.Array) (any, bool) {
	for _, step := range path {
		name := step.(string)
		index, _ := strconv.Atoi(name)
		if items := wire.Get[wire.Array](v); 0 <= index && index < len(items) && strconv.Itoa(index) == name {
			v = items[index]
		} else if member, ok := wire.Get[wire.Object](v)[name]; ok {
			v = member
		} else {
			return nil, false
		}
	}
	return v, true
}

func compare(a, b any) (order int, ok bool) {
	if wire.Is[string](a) && wire.Is[string](b) {
		return cmp.Compare(a.(string), b.(string)), true
	}
	x, xIsNumber := wire.Number(a)
	y, yIsNumber := wire.Number(b)
	return cmp.Compare(x, y), xIsNumber && yIsNumber
}
