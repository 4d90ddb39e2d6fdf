package seal

import (
	"encoding/binary"
	"iter"
	"slices"
)

const (
	// A longer text is looked for in pieces of this size, so that each try at a match costs little.
	maxPiece   = 256
	filterBits = 16
)

// finder finds any number of texts inside another, in a time that grows only with that other's length.
// Each has at least minEmbedded bytes. The zero value knows none.
type finder struct {
	pieces map[string]bool
	// lengths holds those of the pieces by their first bytes, longest first.
	lengths map[uint64][]int
	// filter has a bit for the hash of each such start. It rules out most places far sooner than the map would.
	filter *[1 << filterBits / 8]byte
}

func startOf(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:minEmbedded])) }

func bitOf(start uint64) (index uint64, bit byte) {
	hash := start * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 8, 1 << (hash % 8)
}

func (f *finder) add(text string) {
	if f.pieces == nil {
		f.pieces, f.lengths, f.filter = map[string]bool{}, map[uint64][]int{}, new([1 << filterBits / 8]byte)
	}
	// The pieces overlap, so that they are masked as one.
	for at := 0; at+maxPiece < len(text); at += maxPiece - 1 {
		f.addPiece(text[at : at+maxPiece])
	}
	f.addPiece(text[max(0, len(text)-maxPiece):])
}

func (f *finder) addPiece(piece string) {
	start := startOf(piece)
	index, bit := bitOf(start)
	f.filter[index] |= bit
	f.pieces[piece] = true
	lengths := f.lengths[start]
	if i, known := slices.BinarySearchFunc(lengths, len(piece), func(a, b int) int { return b - a }); !known {
		f.lengths[start] = slices.Insert(lengths, i, len(piece))
	}
}

// in gives the start and the end of the longest match at each place, but for those that are to be passed over.
func (f *finder) in(text string, passOver map[string]bool) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := 0; f.pieces != nil && at+minEmbedded <= len(text); at++ {
			start := startOf(text[at:])
			if index, bit := bitOf(start); f.filter[index]&bit == 0 {
				continue
			}
			for _, length := range f.lengths[start] {
				if end := at + length; end <= len(text) && f.pieces[text[at:end]] && !passOver[text[at:end]] {
					if !yield(at, end) {
						return
					}
					break
				}
			}
		}
	}
}
