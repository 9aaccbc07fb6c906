package sqlite

import (
	"context"
	"database/sql"

	"github.com/remit/remit/internal/store/driver"
)

// querier is the pool of readers, one of its transactions, or the writer's connection.
type querier interface {
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, text string, args ...any) *sql.Row
}

// scanner reads the current row of a result.
type scanner[T any] func(*sql.Rows) (T, error)

// collect reads the whole result of a query.
func collect[T any](scan scanner[T], run func() (*sql.Rows, error)) (items []T, err error) {
	rows, err := run()
	if err != nil {
		return nil, unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, unavailable(err)
		}
		items = append(items, item)
	}
	return items, unavailable(rows.Err())
}

func query[T any](ctx context.Context, q querier, scan scanner[T], text string, args ...any) ([]T, error) {
	return collect(scan, func() (*sql.Rows, error) { return q.QueryContext(ctx, text, args...) })
}

// first returns the first item of a result, if it has one.
func first[T any](items []T, err error) (item T, found bool, _ error) {
	if err != nil || len(items) == 0 {
		return item, false, err
	}
	return items[0], true, nil
}

func scanOne[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

func scanRow(rows *sql.Rows) (row driver.Row, err error) {
	err = rows.Scan(&row.Key, &row.Value)
	row.Value = driver.Present(row.Value)
	return row, err
}

func scanCheckpoint(rows *sql.Rows) (checkpoint driver.Checkpoint, err error) {
	err = rows.Scan(&checkpoint.Size, &checkpoint.Note)
	return checkpoint, err
}

// each calls fn for every row of a query's result.
func each(ctx context.Context, q querier, fn func(driver.Scan) error, text string, args ...any) error {
	_, err := query(ctx, q, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, fn(rows.Scan) }, text, args...)
	return err
}
