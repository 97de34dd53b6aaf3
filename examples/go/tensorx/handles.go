// Package tensorx is an example of a binding. Its functions are in generated.go.
package tensorx

//go:generate sh -c "go run ../generate \"${TENSORX_PREFIX}/share/tensorx/api.json\" >generated.go && gofmt -w generated.go"

// #cgo pkg-config: tensorx
// #include <tensorx/tensorx.h>
// void goCollect(void *, tx_device, int32_t);
import "C"

import (
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// A handle is what the program holds. Its cell outlives it, until the next collection.
type handle struct{ *cell }

type cell struct {
	pointer unsafe.Pointer
	free    func()
}

// Each cell that has not been released, with a weak pointer to its handle.
var cells sync.Map

func adopt(pointer unsafe.Pointer, free func()) *handle {
	if pointer == nil {
		return nil
	}
	h := &handle{&cell{pointer, free}}
	cells.Store(h.cell, weak.Make(h))
	return h
}

func (h *handle) get() unsafe.Pointer {
	if h == nil {
		return nil
	}
	if h.pointer == nil {
		panic("tensorx: the handle has been released")
	}
	return h.pointer
}

// A nil handle, such as the result of a failed call, has nothing to release.
func (h *handle) release() {
	if h != nil {
		h.cell.release()
	}
}

func (c *cell) release() {
	if _, wasLive := cells.LoadAndDelete(c); wasLive {
		c.pointer = nil
		c.free()
	}
}

// Collect releases every handle that the program has let go. The library asks for it as tensors pile up.
func Collect() {
	runtime.GC()
	for c, h := range cells.Range {
		if h.(weak.Pointer[handle]).Value() == nil {
			c.(*cell).release()
		}
	}
}

//export goCollect
func goCollect(unsafe.Pointer, C.tx_device, C.int32_t) { Collect() }

func init() {
	if C.tx_abi_version() < ABI_VERSION {
		panic("tensorx: the library is older than this binding")
	}
	C.tx_register_memory_hook(C.tx_memory_hook_fn(C.goCollect), nil, nil, nil)
}
