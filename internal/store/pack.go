package store

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"
)

// A compressor holds about a megabyte, so all writes share one.
var (
	packer   = gzip.NewWriter(nil)
	packerMu sync.Mutex
)

// Pack returns Data as DynamoDB stores and bills it. Compression keeps a
// parent with thousands of links well inside one item.
func Pack(data []byte) []byte {
	packerMu.Lock()
	defer packerMu.Unlock()
	var out bytes.Buffer
	packer.Reset(&out)
	_, _ = packer.Write(data) // a bytes.Buffer takes every write
	_ = packer.Close()
	return out.Bytes()
}

func unpack(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
