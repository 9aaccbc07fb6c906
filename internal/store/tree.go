package store

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/store/driver"
)

// extend appends leaves to a tree of some size. It returns the new tree, and
// the tiles that changed.
func extend(size int64, leaves []tlog.Hash, read func([]driver.TileID) (driver.Tiles, error)) (tlog.Tree, driver.Tiles, error) {
	tiles, err := rightEdge(size, read)
	if err != nil {
		return tlog.Tree{}, nil, err
	}
	changed := driver.Tiles{}
	for _, hash := range leaves {
		// A tile that fills adds its own hash to the tier above.
		for tier, n := 0, size/driver.TileWidth; ; tier, n = tier+1, n/driver.TileWidth {
			id := driver.Tile(tier, n)
			tiles[id] = append(tiles[id], hash[:]...)
			changed[id] = tiles[id]
			if len(tiles[id]) < driver.TileWidth*tlog.HashSize {
				break
			}
			hash = subtreeHash(tiles[id])
		}
		size++
	}
	root, err := tlog.TreeHash(size, hashReader(func([]driver.TileID) (driver.Tiles, error) { return tiles, nil }))
	return tlog.Tree{N: size, Hash: root}, changed, err
}

// rightEdge returns copies of a tree's unfinished tiles, which are all that
// appending needs.
func rightEdge(size int64, read func([]driver.TileID) (driver.Tiles, error)) (driver.Tiles, error) {
	var ids []driver.TileID
	var widths []int
	for tier, hashes := 0, size; hashes > 0; tier, hashes = tier+1, hashes/driver.TileWidth {
		if width := int(hashes % driver.TileWidth); width > 0 {
			ids, widths = append(ids, driver.Tile(tier, hashes/driver.TileWidth)), append(widths, width)
		}
	}
	stored, err := read(ids)
	if err != nil {
		return nil, err
	}
	edge := driver.Tiles{}
	for i, id := range ids {
		if len(stored[id]) != widths[i]*tlog.HashSize {
			return nil, fmt.Errorf("store: the log is damaged: its hashes do not match its latest checkpoint, of %d entries", size)
		}
		edge[id] = slices.Clone(stored[id])
	}
	return edge, nil
}

// hashReader derives any hash of the tree from the tiles that it reads.
type hashReader func([]driver.TileID) (driver.Tiles, error)

func (read hashReader) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	ids := make([]driver.TileID, len(indexes))
	for i, index := range indexes {
		if index < 0 {
			return nil, fmt.Errorf("store: the log has no hash %d", index)
		}
		ids[i], _, _ = locate(index)
	}
	slices.Sort(ids)
	tiles, err := read(slices.Compact(ids))
	if err != nil {
		return nil, err
	}
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		id, from, to := locate(index)
		if len(tiles[id]) < to {
			return nil, fmt.Errorf("store: the log has no hash %d", index)
		}
		hashes[i] = subtreeHash(tiles[id][from:to])
	}
	return hashes, nil
}

// locate returns the tile, and the bytes of it, that lie under a node of the tree.
func locate(index int64) (id driver.TileID, from, to int) {
	level, n := tlog.SplitStoredHashIndex(index)
	height := level % driver.TileHeight
	first := n << height
	from = int(first%driver.TileWidth) * tlog.HashSize
	return driver.Tile(level/driver.TileHeight, first/driver.TileWidth), from, from + tlog.HashSize<<height
}

// subtreeHash returns the root over concatenated hashes, whose number is a power of two.
func subtreeHash(hashes []byte) tlog.Hash {
	if len(hashes) == tlog.HashSize {
		return tlog.Hash(hashes)
	}
	half := len(hashes) / 2
	return tlog.NodeHash(subtreeHash(hashes[:half]), subtreeHash(hashes[half:]))
}
