package boltstate

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"os"
	"slices"
)

// bbolt trusts its pages. On a damaged one it may panic, fault, loop for ever or write over live data,
// and its own Tx.Check panics in a goroutine where nobody can recover. So this file reads the pages
// first, with every bound checked. It knows version 2 of bbolt's format, which is in native byte order:
//
//	page    id:8 kind:2 count:2 overflow:4, then a header, count elements or count free ids
//	header  magic:4 version:4 pageSize:4 flags:4 root:8 sequence:8 freelist:8 pages:8 txid:8 checksum:8
//	branch  offset:4 keySize:4 child:8              an offset counts from its element
//	leaf    flags:4 offset:4 keySize:4 valueSize:4  flag 1 marks a bucket
//	bucket  root:8 sequence:8, and its only page if root is 0
const (
	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10

	unit     = 16 // the size of a page's head, of an element and of a bucket
	maxDepth = 100

	minPageSize, maxPageSize = 1 << 10, 16 << 20 // the range that bbolt itself looks for
)

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

type pageChecker struct {
	file     *os.File
	pageSize uint64
	seen     []bool // by page id
}

// readPageSize returns the page size that the first header states, and makes sure that the file has both
// headers, which bbolt reads without a check. The size never changes, so it can be read without the lock.
func readPageSize(f *os.File, fileSize int64) (uint64, error) {
	if fileSize < 2*newPageSize {
		return 0, corrupt("it has only %d bytes", fileSize)
	}
	var start [unit + 12]byte
	if _, err := f.ReadAt(start[:], 0); err != nil {
		return 0, err
	}
	pageSize := u32(start[unit+8:])
	if pageSize < minPageSize || pageSize > maxPageSize {
		return 0, corrupt("it has a bad header")
	}
	if uint64(fileSize) < 2*pageSize {
		return 0, corrupt("it has only %d bytes", fileSize)
	}
	return pageSize, nil
}

// checkPages makes sure that each page of the file is either free or a sound node of the tree, and is used once.
func checkPages(f *os.File, pageSize uint64) error {
	headers := make([]byte, 2*pageSize)
	if _, err := f.ReadAt(headers, 0); err != nil {
		return err
	}
	var newest []byte
	for page := range slices.Chunk(headers, int(pageSize)) {
		// If one header is bad, bbolt silently falls back on the other, and so on an older commit. We refuse the
		// file instead. A crash cannot have caused it, as a header lies within one sector, which a disk writes whole.
		h, sum := page[unit:], fnv.New64a()
		sum.Write(h[:56])
		if sum.Sum64() != u64(h[56:]) || u32(h[8:]) != pageSize {
			return corrupt("it has a bad header")
		}
		if newest == nil || u64(h[48:]) > u64(newest[48:]) {
			newest = h
		}
	}
	root, freelist, pages := u64(newest[16:]), u64(newest[32:]), u64(newest[40:])
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if have := uint64(info.Size()) / pageSize; have < pages {
		return corrupt("it is cut to %d of its %d pages", have, pages)
	}
	c := pageChecker{file: f, pageSize: pageSize, seen: make([]bool, max(pages, 2))}
	c.seen[0], c.seen[1] = true, true
	if err := c.freelist(freelist); err != nil {
		return err
	}
	if _, _, err := c.subtree(root, 0); err != nil {
		return err
	}
	if id := slices.Index(c.seen, false); id >= 0 {
		return corrupt("page %d is lost", id)
	}
	return nil
}

func (c *pageChecker) claim(id uint64) error {
	if id >= uint64(len(c.seen)) || c.seen[id] {
		return corrupt("page %d is out of range or used twice", id)
	}
	c.seen[id] = true
	return nil
}

// read claims and returns a page with its overflow.
func (c *pageChecker) read(id uint64) ([]byte, error) {
	if err := c.claim(id); err != nil {
		return nil, err
	}
	page := make([]byte, c.pageSize)
	if _, err := c.file.ReadAt(page, int64(id*c.pageSize)); err != nil {
		return nil, err
	}
	if u64(page) != id {
		return nil, corrupt("page %d is overwritten", id)
	}
	overflow := u32(page[12:])
	for i := range overflow {
		if err := c.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page = append(page, make([]byte, overflow*c.pageSize)...)
	_, err := c.file.ReadAt(page[c.pageSize:], int64((id+1)*c.pageSize))
	return page, err
}

func (c *pageChecker) freelist(id uint64) error {
	page, err := c.read(id)
	if err != nil {
		return err
	}
	count, ids := u16(page[10:]), page[unit:]
	if count == 0xffff { // The real count comes first.
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return corrupt("the list of free pages is bad")
	}
	for free := range slices.Chunk(ids[:count*8], 8) {
		if err := c.claim(u64(free)); err != nil {
			return err
		}
	}
	return nil
}

// subtree checks the pages from id down, and returns their first and last key.
func (c *pageChecker) subtree(id uint64, depth int) (first, last []byte, err error) {
	page, err := c.read(id)
	if err != nil {
		return nil, nil, err
	}
	return c.node(id, page, depth)
}

// node is subtree for a page that has been read, or that is inside page id.
func (c *pageChecker) node(id uint64, page []byte, depth int) (first, last []byte, err error) {
	bad := func() ([]byte, []byte, error) { return nil, nil, corrupt("page %d is bad", id) }
	if len(page) < unit || depth > maxDepth {
		return bad()
	}
	kind, count := u16(page[8:]), u16(page[10:])
	if kind != leafPage && (kind != branchPage || count == 0) || unit+count*unit > uint64(len(page)) {
		return bad()
	}
	for i := range count {
		e := page[unit+i*unit:]
		offset, keySize, valueSize := u32(e), u32(e[4:]), uint64(0)
		if kind == leafPage {
			offset, keySize, valueSize = u32(e[4:]), u32(e[8:]), u32(e[12:])
		}
		if offset+keySize+valueSize > uint64(len(e)) {
			return bad()
		}
		key, value := e[offset:][:keySize], e[offset+keySize:][:valueSize]
		if bytes.Compare(key, last) <= 0 {
			return bad()
		}
		last = key
		if i == 0 {
			first = key
		}
		switch {
		case kind == branchPage:
			var below []byte
			below, last, err = c.subtree(u64(e[8:]), depth+1)
			if err == nil && !bytes.Equal(below, key) {
				return bad()
			}
		case u32(e) == 0: // a plain value
		case u32(e) != 1 || valueSize < unit:
			return bad()
		case u64(value) == 0:
			_, _, err = c.node(id, value[unit:], depth+1)
		default:
			_, _, err = c.subtree(u64(value), depth+1)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return first, last, nil
}
