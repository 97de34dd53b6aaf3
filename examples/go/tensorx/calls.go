package tensorx

// #include <tensorx/tensorx.h>
import "C"

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// An Error is one of the ERR_ statuses, and what went wrong.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// The last error and a kept list belong to the thread, which a goroutine may leave at any moment.
func onThisThread() func() {
	runtime.LockOSThread()
	return runtime.UnlockOSThread
}

func failure(status C.tx_status) error {
	if status == OK {
		return nil
	}
	return &Error{int(status), C.GoString(C.tx_last_error())}
}

func cString(text string, emptyIsNull bool) *C.char {
	if strings.Contains(text, "\x00") {
		panic("tensorx: a string holds a NUL")
	} else if text == "" && emptyIsNull {
		return nil
	}
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}

func cTensors(tensors []*Tensor) **C.tx_tensor {
	pointers := make([]*C.tx_tensor, len(tensors))
	for i, t := range tensors {
		pointers[i] = (*C.tx_tensor)((*handle)(t).get())
	}
	return unsafe.SliceData(pointers)
}

func copyLent[T any](items unsafe.Pointer, length func() (uint, error)) []T {
	count, _ := length()
	return slices.Clone(unsafe.Slice((*T)(items), count))
}

func received[T any](fill func(*T, C.size_t, *C.size_t) C.tx_status) ([]T, error) {
	for count := C.size_t(63); ; {
		buffer := make([]T, count+1)
		if status := fill(&buffer[0], count+1, &count); status == OK {
			return buffer[:count], nil
		} else if status != ERR_CAPACITY || int(count) < len(buffer) {
			return nil, failure(status)
		}
	}
}

func receivedText(fill func(*C.char, C.size_t, *C.size_t) C.tx_status) (string, error) {
	text, err := received(fill)
	return C.GoStringN(unsafe.SliceData(text), C.int(len(text))), err
}

func receivedTensors(isOperator bool, fill func(**C.tx_tensor, C.size_t, *C.size_t) C.tx_status) (tensors []*Tensor, err error) {
	// An operator keeps its list, so that it runs once however long that is.
	if isOperator {
		if err := failure(fill(nil, KEEP_LIST, new(C.size_t))); err != nil {
			return nil, err
		}
		return TakeList()
	}
	pointers, err := received(fill)
	for _, pointer := range pointers {
		tensors = append(tensors, adoptTensor(pointer))
	}
	return tensors, err
}
