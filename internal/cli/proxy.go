package cli

import "github.com/spf13/cobra"

// proxies builds the members of "remit proxy". Each protocol's file appends its own in an init.
var proxies []func() *cobra.Command

func init() {
	register(groupGuard, func() *cobra.Command {
		cmd := family("proxy", "Put the gate in front of a server")
		for _, build := range proxies {
			cmd.AddCommand(build())
		}
		cmd.Example = "  remit proxy mcp --policy remit.yaml -- npx -y @modelcontextprotocol/server-filesystem /srv/docs"
		return cmd
	})
}
