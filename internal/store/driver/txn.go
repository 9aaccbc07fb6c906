package driver

import "time"

// Txn is a transaction: the keys that it touches and a rule that does no I/O.
type Txn interface {
	// Keys returns the keys that are only read, and those that may be written.
	// Either list may repeat a key, or name one of the other's.
	Keys() (read, write []string)
	// Run applies the rule. After an error nothing of it is kept.
	Run(Snapshot) (Effects, error)
}

// Snapshot is what a transaction sees.
type Snapshot struct {
	Clock     time.Time
	Watermark Instant
	// Values holds the value of every declared key that has one.
	Values map[string][]byte
}

// Effects is what transactions write.
type Effects struct {
	// Rows has each key at most once.
	Rows    []Row
	Entries []Entry
}

// RunAll runs the jobs in turn, each seeing the writes of those before it, and
// returns their combined effects. It updates snapshot.Values, where a deleted
// row becomes nil. A job that fails keeps its error and spoils no other.
func RunAll(jobs []*Job, snapshot Snapshot) Effects {
	all := Effects{Rows: make([]Row, 0, len(jobs)), Entries: make([]Entry, 0, len(jobs))}
	position := make(map[string]int, len(jobs))
	for _, job := range jobs {
		var effects Effects
		if effects, job.err = job.Run(snapshot); job.err != nil {
			continue
		}
		for _, row := range effects.Rows {
			snapshot.Values[row.Key] = row.Value
			if i, again := position[row.Key]; again {
				all.Rows[i] = row
			} else {
				position[row.Key] = len(all.Rows)
				all.Rows = append(all.Rows, row)
			}
		}
		all.Entries = append(all.Entries, effects.Entries...)
	}
	return all
}
