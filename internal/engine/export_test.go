package engine

import "context"

// Examine is the part of Authorize that comes before storage.
func (e *Engine) Examine(ctx context.Context, request Request) error {
	return e.newCall(ctx, request, Observed{}).examine()
}
