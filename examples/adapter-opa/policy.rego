# Decides one call. The orchestrator keeps data.principals, data.handoffs and
# data.revoked, and gives the chain, the caller, the call and the time as input.
package delegation

version := opa.runtime().version

chain := [data.handoffs[correlation] | some correlation in input.chain]

root := chain[0]

leaf := chain[count(chain) - 1]

default decision := {"decision": "deny", "reason": "a handoff is unknown"}

decision := {"decision": "deny", "reason": concat("; ", refusals)} if {
	count(refusals) > 0
} else := {"decision": "inconclusive", "reason": "a hop has no lineage"} if {
	some hop in chain
	not has_lineage(hop)
} else := {"decision": "allow", "attribution": attribution} if {
	count(chain) == count(input.chain)
}

attribution := {"principal": root.principal, "request": root.request, "agents": [hop.to | some hop in chain]}

refusals contains "the first hop is not from a principal" if root.parent

refusals contains "a hop does not follow the one before" if {
	some i, hop in chain
	i > 0
	object.get(hop, "parent", "") != chain[i - 1].correlation
}

refusals contains "a hop changes the principal or the request" if {
	some hop in chain
	some name in ["principal", "request"]
	hop[name] != root[name]
}

refusals contains "a hop does not cover the call" if {
	some hop in chain
	not covers(hop.may)
}

refusals contains "a hop has expired" if {
	some hop in chain
	input.now >= hop.expires
}

refusals contains "a hop is revoked" if {
	some hop in chain
	data.revoked[hop.correlation]
}

refusals contains "the chain is another agent's" if input.agent != leaf.to

refusals contains "the principal may not do this" if {
	may := object.get(data.principals, root.principal, {})
	not covers(may)
}

covers(may) if input.record in may[input.action]

has_lineage(hop) if {
	hop.principal
	hop.request
}
