// Replay runs every case of the conformance file through the typed functions: replay PREFIX/share/tensorx
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"

	tx "example/tensorx"
)

type step struct {
	Call          string
	Arguments     map[string]any
	Results       []any
	Names, Errors []string
}

type item struct {
	Name, Type string
	Default    any
	Value      any
	Values     []item
	Parameters []item
}

var api struct {
	Constants []struct {
		Name  string
		Value any
	}
	Enums, Operators []item
}

var file struct {
	Format     int
	Tolerances map[string]float64
	Cases      []struct {
		Name   string
		Inputs map[string]map[string]any
		Steps  []step
	}
}

// The integers need all their 64 bits.
func load(path string, into any) {
	decoder := json.NewDecoder(bytes.NewReader(tx.Must(os.ReadFile(path))))
	decoder.UseNumber()
	tx.Must(0, decoder.Decode(into))
}

func find(items []item, name any) (found item) {
	if at := slices.IndexFunc(items, func(i item) bool { return i.Name == name }); at >= 0 {
		found = items[at]
	}
	return found
}

// run gives what is wrong with the outcome of a step, or "".
func run(s step, function reflect.Value) string {
	var args []reflect.Value
	pass := func(kind string, value any) { args = append(args, convert(kind, value, function.Type().In(len(args)))) }
	for _, p := range find(api.Operators, s.Call).Parameters {
		value, isGiven := s.Arguments[p.Name]
		if !isGiven {
			value = p.Default
		}
		if options, _ := value.(map[string]any); p.Type != "options" {
			pass(p.Type, value)
		} else if isGiven {
			pass("dtype", options["dtype"])
			pass("device", options["device"])
		} else {
			pass("dtype", value)
			pass("device", "cpu")
		}
	}
	results := function.Call(args)
	if err, _ := results[len(results)-1].Interface().(error); err != nil || s.Errors != nil {
		if t, ok := results[0].Interface().(*tx.Tensor); ok {
			t.Release() // It is nil after a failure.
		}
		var failure *tx.Error
		for _, c := range api.Constants {
			if errors.As(err, &failure) && slices.Contains(s.Errors, c.Name) && parse[int](c.Value) == failure.Status {
				return ""
			}
		}
		return fmt.Sprintf("gave the error %v, not %v", err, s.Errors)
	}
	for at, name := range s.Names {
		tensors[name], _ = results[at].Interface().(*tx.Tensor)
	}
	for at, wanted := range s.Results {
		if found := describe(results[at].Interface()); !agrees(found, wanted, file.Tolerances["float64"]) {
			return fmt.Sprintf("gave %v, not %v", found, wanted)
		}
	}
	return ""
}

func main() {
	runtime.LockOSThread() // The gradient mode belongs to the thread.
	tx.Must(0, os.Chdir(os.Args[1]))
	load("api.json", &api)
	load("conformance.json", &file)
	if file.Format != 1 {
		panic("the conformance file has a newer format")
	}
	functions, wrong := tx.Operators(), 0
	functions["weights_open"] = tx.WeightsOpen
	api.Operators = append(api.Operators, item{Name: "weights_open", Parameters: []item{{Name: "path"}}})
	for _, c := range file.Cases {
		for name, described := range c.Inputs {
			tensors[name] = input(described)
		}
		for _, s := range c.Steps {
			if fault := run(s, reflect.ValueOf(functions[s.Call])); fault != "" {
				fmt.Printf("%s: %s %s\n", c.Name, s.Call, fault)
				wrong++
				break
			}
		}
		clear(tensors)
	}
	tx.Collect()
	fmt.Printf("%d cases, %d wrong, %d handles left\n", len(file.Cases), wrong, tx.LiveTensorCount())
	os.Exit(min(wrong, 1))
}
