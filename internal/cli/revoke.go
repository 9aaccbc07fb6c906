package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/admin"
	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/state"
)

func init() { register(groupOperate, revokeCommand) }

type revokeFlags struct {
	token, chain, key, principal, note string
	hop                                int
	undo, list                         bool
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke (--token DIGEST | --chain FILE | --key KEY | --principal NAME)",
		Short: "Revoke a token with its descendants, a key or a principal",
		Long: `Refuses, from the next call on, every chain that holds the token or the key, or
acts for the principal. It holds at every gate that shares the store.`,
		Example: `  remit revoke --chain executor.chain --hop 1 --note "specialist misbehaved"
  remit revoke --key specialist.pub
  remit revoke --principal U-21 --undo
  remit revoke --list`,
		Args: cobra.NoArgs,
	}
	var r revokeFlags
	policyFile, output, flags := policyFlag(cmd), formatFlag(cmd), cmd.Flags()
	flags.StringVar(&r.token, "token", "", "a token's `DIGEST`, as inspect and log trace show it")
	flags.StringVar(&r.chain, "chain", "", "the last token of this chain `FILE`")
	flags.IntVar(&r.hop, "hop", 0, "with --chain, the token at depth `N` instead; the root is 0")
	flags.StringVar(&r.key, "key", "", "a holder's public `KEY`, as text or a file")
	flags.StringVar(&r.principal, "principal", "", "a principal's `NAME`")
	flags.StringVar(&r.note, "note", "", "why, as `TEXT` for the log")
	flags.BoolVar(&r.undo, "undo", false, "take the revocation back")
	flags.BoolVar(&r.list, "list", false, "list what is revoked or paused")
	cmd.MarkFlagsOneRequired("token", "chain", "key", "principal", "list")
	cmd.MarkFlagsMutuallyExclusive("token", "chain", "key", "principal", "list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if r.list {
			return listStopped(cmd, *policyFile, output)
		}
		subject, err := r.subject(flags.Changed("hop"))
		if err != nil {
			return err
		}
		return withAdmin(cmd, *policyFile, func(operator *admin.Admin) error {
			act, done := operator.Revoke, "revoked"
			if r.undo {
				act, done = operator.Reinstate, "reinstated"
			}
			standing, err := act(cmd.Context(), subject, r.note)
			if err != nil {
				return err
			}
			return output.print(cmd, standing, sayLine("%s %s", done, subject))
		})
	}
	return cmd
}

func (r *revokeFlags) subject(hopGiven bool) (state.Subject, error) {
	switch {
	case r.chain != "":
		chain, err := config.Chain(r.chain)
		if len(chain) == 0 || err != nil && !hopGiven {
			return state.Subject{}, err
		}
		if !hopGiven {
			r.hop = len(chain) - 1
		}
		if r.hop < 0 || r.hop >= len(chain) {
			return state.Subject{}, fmt.Errorf("%s has hops 0 to %d", r.chain, len(chain)-1)
		}
		return state.Token(chain[r.hop].Digest()), nil
	case hopGiven:
		return state.Subject{}, errors.New("--hop needs --chain")
	case r.key != "":
		key, err := config.PublicKey(r.key)
		return state.Key(key), err
	case r.token != "":
		return state.Token(r.token), nil
	}
	return state.Principal(r.principal), nil
}

func listStopped(cmd *cobra.Command, policyFile string, output *format) error {
	return withAdmin(cmd, policyFile, func(operator *admin.Admin) error {
		stopped, err := operator.Stopped(cmd.Context())
		if err != nil {
			return err
		}
		return output.print(cmd, map[string]any{"stopped": stopped}, func(w io.Writer) error {
			rows := [][]string{{"STATE", "SUBJECT", "SINCE", "NOTE"}}
			for _, s := range stopped {
				if s.Revoked != nil {
					rows = append(rows, []string{"revoked", s.Subject.String(), s.Revoked.At.Format(time.RFC3339), s.Revoked.Note})
				}
				if s.Paused != nil {
					rows = append(rows, []string{"paused", s.Subject.String(), s.Paused.At.Format(time.RFC3339), s.Paused.Note})
				}
			}
			return report.Table(w, rows)
		})
	})
}
