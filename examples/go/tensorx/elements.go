package tensorx

// #include <stdlib.h>
// #include <tensorx/tensorx.h>
// void goUnpin(void *);
import "C"

import (
	"runtime"
	"runtime/cgo"
	"unsafe"
)

type (
	DType   C.tx_dtype
	Device  C.tx_device
	Scalar  C.tx_scalar
	Element interface {
		bool | int64 | uint64 | float32 | float64 | complex128
	}
)

// Value gives a bool, an int64, a uint64, a float64 or a complex128.
func (s Scalar) Value() any {
	return []any{KIND_BOOL: s.integer != 0, KIND_INT: int64(s.integer), KIND_UINT: uint64(s.integer),
		KIND_FLOAT: float64(s.real), KIND_COMPLEX: complex(float64(s.real), float64(s.imag))}[s.kind]
}

func dtypeOf[T Element]() C.tx_dtype {
	return C.tx_dtype(map[any]DType{false: BOOL, int64(0): INT64, uint64(0): UINT64,
		float32(0): FLOAT32, 0.0: FLOAT64, 0i: COMPLEX128}[*new(T)])
}

// Wrap makes a tensor on data, with no copy. With nil for strides it is row-major.
func Wrap[T Element](data []T, shape, strides []int64, readOnly bool) (*Tensor, error) {
	defer onThisThread()()
	if strides != nil && len(strides) != len(shape) {
		return nil, &Error{ERR_INVALID_ARGUMENT, "wrap: each extent needs a stride"}
	}
	first, pinner := unsafe.Pointer(unsafe.SliceData(data)), new(runtime.Pinner)
	pinner.Pin(first)
	context := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(context) = cgo.NewHandle(pinner)
	var out *C.tx_tensor
	if err := failure(C.tx_wrap(first, (*C.int64_t)(unsafe.SliceData(shape)), (*C.int64_t)(unsafe.SliceData(strides)),
		C.size_t(len(shape)), dtypeOf[T](), C.tx_device(CPU), C.bool(readOnly), C.tx_deleter(C.goUnpin), context, &out)); err != nil {
		return nil, err
	}
	// The library has refused a reach that overflows, but cannot know how long the slice is.
	t, low, high := adoptTensor(out), int64(0), int64(0)
	strides, _ = t.Strides()
	for dim, extent := range shape {
		low, high = low+min(0, (extent-1)*strides[dim]), high+max(0, (extent-1)*strides[dim])
	}
	if count, _ := t.Numel(); count != 0 && (low < 0 || high >= int64(len(data))) {
		t.Release()
		return nil, &Error{ERR_INVALID_ARGUMENT, "wrap: the layout reaches outside the slice"}
	}
	return t, nil
}

//export goUnpin
func goUnpin(context unsafe.Pointer) {
	ticket := *(*cgo.Handle)(context)
	ticket.Value().(*runtime.Pinner).Unpin()
	ticket.Delete()
	C.free(context)
}

// Elements gives a copy in row-major order, cast to T.
func Elements[T Element](t *Tensor) ([]T, error) {
	defer onThisThread()()
	defer runtime.KeepAlive(t)
	count, _ := t.Numel()
	data := make([]T, count)
	return data, failure(C.tx_copy_to_data((*C.tx_tensor)((*handle)(t).get()), dtypeOf[T](), unsafe.Pointer(unsafe.SliceData(data)), C.size_t(count)))
}

// Must gives value, and panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
