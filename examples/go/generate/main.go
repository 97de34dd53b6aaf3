// Generate prints the Go form of each C function that api.json describes: generate API.json
//
// It leaves out those that take a callback, a tx_value or raw memory.
package main

import (
	"encoding/json"
	"fmt"
	"go/token"
	"os"
	"strings"
)

type cType struct {
	Name    string
	Pointer *cType
}

type parameter struct {
	Name, Role, Length string
	CountedBy          string `json:"counted_by"`
	Nullable           bool
	Type               cType
}

type item struct {
	Name, Doc, Release, Function string
	Type, Returns                cType
	Value                        json.RawMessage
	Parameters                   json.RawMessage
}

var plain = map[string]string{
	"bool": "bool", "double": "float64", "int32_t": "int32", "int64_t": "int64", "uint32_t": "uint32",
	"uint64_t": "uint64", "size_t": "uint", "tx_dtype": "DType", "tx_device": "Device", "tx_scalar": "Scalar",
}
var handles = map[string]string{}

func goName(name string) (camel string) {
	for _, word := range strings.Split(strings.TrimPrefix(name, "tx_"), "_") {
		if word == "" {
			word = "InPlace"
		}
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}

// A wrapper is the parts of one Go function.
type wrapper struct{ params, before, args, results, values []string }

func add(list *[]string, format string, args ...any) {
	*list = append(*list, fmt.Sprintf(format, args...))
}
func commas(list []string) string { return strings.Join(list, ", ") }

// take adds one C parameter, or tells that Go has no form for it.
func (w *wrapper) take(p parameter, all []parameter) bool {
	name, base, stars := strings.TrimSuffix(p.Name, "_or_null"), p.Type, ""
	if token.IsKeyword(name) {
		name += "_"
	}
	for base.Pointer != nil {
		base, stars = *base.Pointer, stars+"*"
	}
	c, value, object := "C."+base.Name, plain[base.Name], handles[base.Name]
	param := func(goType, arg string) { add(&w.params, "%s %s", name, goType); add(&w.args, arg, name) }
	result := func(goType, from string) {
		add(&w.before, "var %s_ %s%s", name, stars[1:], c)
		add(&w.args, "&%s_", name)
		add(&w.results, "%s", goType)
		add(&w.values, from, name+"_")
	}
	switch form := p.Role + stars; {
	case form == "length":
		add(&w.args, "C.size_t(len(%s))", strings.Fields(w.params[len(w.params)-1])[0])
	case form == "value" && value != "":
		param(value, c+"(%s)")
	case form == "value*" && value != "":
		param("*"+value, "(*"+c+")(%s)")
	case form == "value*" && base.Name == "char":
		param("string", fmt.Sprintf("cString(%%s, %t)", p.Nullable))
	case form == "value*" && object != "":
		param("*"+object, "(*"+c+")((*handle)(%s).get())")
		add(&w.before, "defer runtime.KeepAlive(%s)", name)
	case form == "list*" && value != "":
		param("[]"+value, "(*"+c+")(unsafe.Pointer(unsafe.SliceData(%s)))")
	case form == "list**" && object == "Tensor":
		param("[]*Tensor", "cTensors(%s)")
		add(&w.before, "defer runtime.KeepAlive(%s)", name)
	case form == "output*" && value != "" && p.Length == "":
		result(value, value+"(%s)")
	case form == "output**" && object != "" && p.Length == "":
		result("*"+object, "adopt"+object+"(%s)")
	case form == "output**" && p.CountedBy != "":
		result("[]"+value, "copyLent["+value+"](unsafe.Pointer(%s), "+all[0].Name+"."+goName(p.CountedBy)+")")
	default:
		return false
	}
	return true
}

// function prints f, and gives the Go expression for it, or "" if it has none.
func function(f item, isOperator bool) string {
	var all []parameter
	check(json.Unmarshal(f.Parameters, &all))
	var w wrapper
	var gives string
	for _, p := range all {
		if to := p.Type.Pointer; p.Role == "buffer" && to.Name == "char" {
			gives = "string"
		} else if p.Role == "buffer" && to.Pointer != nil && to.Pointer.Name == "tx_tensor" {
			gives = "[]*Tensor"
		} else if gives == "" && !w.take(p, all) {
			return ""
		}
	}
	call := fmt.Sprintf("C.%s(%s)", f.Name, commas(w.args))
	fill := fmt.Sprintf("capacity C.size_t, count *C.size_t) C.tx_status {\nreturn C.%s(%s)\n})",
		f.Name, commas(append(w.args, "buffer, capacity, count")))
	var body string
	switch returned := plain[f.Returns.Name]; {
	case gives == "string":
		w.results, body = []string{gives, "error"}, "return receivedText(func(buffer *C.char, "+fill
	case gives != "":
		w.results = []string{gives, "error"}
		body = fmt.Sprintf("return receivedTensors(%t, func(buffer **C.tx_tensor, %s", isOperator, fill)
	case f.Returns.Name == "tx_status":
		w.results = append(w.results, "error")
		body = fmt.Sprintf("err := failure(%s)\nreturn %s", call, commas(append(w.values, "err")))
	case returned != "":
		w.results, body = []string{returned}, fmt.Sprintf("return %s(%s)", returned, call)
	default:
		return ""
	}
	name, receiver, owner := goName(f.Name), "", ""
	if len(all) > 0 && all[0].Type.Pointer != nil && handles[all[0].Type.Pointer.Name] != "" {
		class := handles[all[0].Type.Pointer.Name]
		if class != "Tensor" {
			name = strings.TrimPrefix(name, class)
		}
		if class != "Tensor" || all[0].Name == "t" {
			receiver, owner, w.params = "("+w.params[0]+")", "(*"+class+").", w.params[1:]
		}
	}
	fmt.Printf("\n// %s\nfunc %s %s(%s) (%s) {\ndefer onThisThread()()\n%s\n}\n", strings.ReplaceAll(f.Doc, "\n", "\n// "),
		receiver, name, commas(w.params), commas(w.results), strings.Join(append(w.before, body), "\n"))
	return owner + name
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func main() {
	text, err := os.ReadFile(os.Args[len(os.Args)-1])
	check(err)
	var api struct{ Constants, Types, Functions, Operators []item }
	check(json.Unmarshal(text, &api))
	fmt.Print("// Code generated from api.json. DO NOT EDIT.\n\npackage tensorx\n\n" +
		"// #include <tensorx/tensorx.h>\nimport \"C\"\nimport (\"runtime\"; \"unsafe\")\n\n")
	for _, c := range api.Constants {
		if c.Value[0] == '[' {
			fmt.Printf("var %s = %s{%s}\n", c.Name[3:], plain[c.Type.Name], c.Value[1:len(c.Value)-1])
		} else {
			fmt.Printf("const %s = %s\n", c.Name[3:], c.Value)
		}
	}
	for _, t := range api.Types {
		if t.Release != "" {
			handles[t.Name] = goName(t.Name)
			fmt.Printf("\ntype %[1]s handle\n\nfunc (h *%[1]s) Release() { (*handle)(h).release() }\n\n"+
				"func adopt%[1]s(p *C.%[2]s) *%[1]s {\nreturn (*%[1]s)(adopt(unsafe.Pointer(p), func() { C.%[3]s(p) }))\n}\n",
				goName(t.Name), t.Name, t.Release)
		}
	}
	operators, table := map[string]string{}, ""
	for _, operator := range api.Operators {
		operators[operator.Function] = operator.Name
	}
	for _, f := range api.Functions {
		if expression := function(f, operators[f.Name] != ""); expression != "" && operators[f.Name] != "" {
			table += fmt.Sprintf("%q: %s,\n", operators[f.Name], expression)
		}
	}
	fmt.Printf("\n// Operators gives each typed operator by its name.\nfunc Operators() map[string]any {\nreturn map[string]any{\n%s}\n}\n", table)
}
