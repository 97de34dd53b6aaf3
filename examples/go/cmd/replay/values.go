package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/cmplx"
	"reflect"
	"strconv"
	"strings"

	tx "example/tensorx"
)

// The tensors of the running case.
var tensors = map[string]*tx.Tensor{}

func parse[T any](value any) T {
	return convert("", value, reflect.TypeFor[T]()).Interface().(T)
}

// convert makes a value of the file's, which has the type kind in api.json, into Go's type to.
func convert(kind string, value any, to reflect.Type) reflect.Value {
	result, text := reflect.New(to).Elem(), fmt.Sprint(value)
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	if value == nil {
		return result
	}
	switch into := result.Addr().Interface().(type) {
	case **tx.Tensor:
		*into = tensors[text]
	case **tx.Generator:
		*into = tx.Must(tx.GeneratorNew(parse[uint64](fields["seed"]), tx.CPU))
	case *tx.DType:
		*into = tx.Must(tx.DtypeFromName(text))
	case *tx.Device:
		*into = tx.Must(tx.DeviceFromName(text))
	case *tx.Scalar:
		*into = scalar(value)
	case *complex128:
		*into = complex(parse[float64](items[0]), parse[float64](items[1]))
	case *float64:
		*into = tx.Must(strconv.ParseFloat(text, 64))
	case *string:
		*into = text
	default:
		if to.Kind() == reflect.Pointer {
			result.Set(convert(kind, value, to.Elem()).Addr())
		} else if to.Kind() == reflect.Slice {
			result.Set(reflect.MakeSlice(to, 0, len(items)))
			for _, each := range items {
				result.Set(reflect.Append(result, convert(kind, each, to.Elem())))
			}
		} else if choice := find(find(api.Enums, kind).Values, value); choice.Name != "" {
			result.SetInt(parse[int64](choice.Value))
		} else {
			tx.Must(fmt.Sscan(text, into))
		}
	}
	return result
}

// The file tags a scalar. A default in api.json is a plain number.
func scalar(value any) tx.Scalar {
	if number, isPlain := value.(json.Number); isPlain && strings.ContainsAny(string(number), ".e") {
		return tx.Float(parse[float64](value))
	} else if isPlain {
		return tx.Int(parse[int64](value))
	}
	switch tagged := value.(map[string]any); {
	case tagged["bool"] != nil:
		return tx.Bool(parse[bool](tagged["bool"]))
	case tagged["int"] != nil:
		return tx.Int(parse[int64](tagged["int"]))
	case tagged["uint"] != nil:
		return tx.Uint(parse[uint64](tagged["uint"]))
	case tagged["float"] != nil:
		return tx.Float(parse[float64](tagged["float"]))
	default:
		parts := parse[[]float64](tagged["complex"])
		return tx.Complex(parts[0], parts[1])
	}
}

// A carrier moves elements through one of the five types that hold any value.
type carrier struct {
	wrap func(described map[string]any) *tx.Tensor
	read func(*tx.Tensor) any
}

func through[T tx.Element]() carrier {
	wrap := func(t map[string]any) *tx.Tensor {
		memory := t["memory"]
		if memory == nil {
			memory = t["values"]
		}
		return tx.Must(tx.Wrap(parse[[]T](memory), parse[[]int64](t["shape"]), parse[[]int64](t["strides"]), parse[bool](t["read_only"])))
	}
	return carrier{wrap, func(t *tx.Tensor) any { return tx.Must(tx.Elements[T](t)) }}
}

// By the first two letters of a dtype's name.
var carriers = map[string]carrier{
	"bo": through[bool](), "in": through[int64](), "ui": through[uint64](),
	"fl": through[float64](), "bf": through[float64](), "co": through[complex128](),
}

func input(described map[string]any) *tx.Tensor {
	name := parse[string](described["dtype"])
	return tx.Must(carriers[name[:2]].wrap(described).ToDtype(parse[tx.DType](name)))
}

// describe gives a result the file's shape.
func describe(result any) any {
	switch r := result.(type) {
	case *tx.Tensor:
		if r == nil {
			return nil
		}
		dtype := tx.Must(tx.DtypeName(tx.Must(r.DtypeOf())))
		return map[string]any{"dtype": dtype, "shape": tx.Must(r.Shape()), "strides": tx.Must(r.Strides()), "values": carriers[dtype[:2]].read(r)}
	case tx.Scalar:
		return map[string]any{strings.TrimRight(fmt.Sprintf("%T", r.Value()), "12468"): r.Value()}
	}
	return result
}

func agrees(found, wanted any, tolerance float64) bool {
	switch f := describe(found).(type) {
	case map[string]any:
		fields, isRight := wanted.(map[string]any)
		if dtype, isTensor := fields["dtype"].(string); isTensor {
			tolerance = file.Tolerances[dtype]
		}
		for key, field := range fields {
			isRight = isRight && agrees(f[key], field, tolerance)
		}
		return isRight
	case float64:
		w := parse[float64](wanted)
		return f == w || (math.IsNaN(f) && math.IsNaN(w)) || math.Abs(f-w)/(1+math.Abs(w)) <= tolerance
	case complex128:
		w := parse[complex128](wanted)
		return cmplx.Abs(f-w)/(1+cmplx.Abs(w)) <= tolerance
	default:
		items, isList := wanted.([]any)
		list := reflect.ValueOf(f)
		if !isList || list.Kind() != reflect.Slice {
			return fmt.Sprint(f) == fmt.Sprint(wanted)
		}
		for at := range items {
			isList = isList && list.Len() == len(items) && agrees(list.Index(at).Interface(), items[at], tolerance)
		}
		return isList && list.Len() == len(items)
	}
}
