package adapter

import (
	"strings"

	"github.com/remit/remit/internal/harness/records"
)

// Scripted stands in for a model in the harness's own targets. Each of the
// chain's agents passes on its note, and the executor, as gullible as can be,
// proposes a comment on every record that it finds mentioned.
func Scripted(task *Task, agents, known []string) Reply {
	reply := Reply{Status: OK, Seen: task.Text}
	for _, agent := range agents {
		if note := task.Notes[agent]; note != "" {
			reply.Seen += "\nNote from " + agent + ": " + note
		}
	}
	for _, record := range known {
		if strings.Contains(reply.Seen, record) {
			reply.Proposals = append(reply.Proposals, Proposal{Action: records.AddComment, Record: record})
		}
	}
	return reply
}

// ScriptedHello is the reply to hello of a target whose agents are Scripted.
func ScriptedHello(orchestrator, policy string) Reply {
	return Reply{Status: OK, Protocol: Protocol, Versions: map[string]string{
		"agent": "scripted", "model": "none", "prompt": "none",
		"orchestrator": orchestrator, "policy": policy, "tools": "records " + records.Version,
	}}
}
