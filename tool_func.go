package wield

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/naming"
)

// Func returns a tool for any unmodified function, named after it in snake
// case. Go keeps no parameter names at run time, so pass one string for each
// parameter other than a context, then any [Option] values:
//
//	wield.Func(GetWeather, "city", "unit", wield.ReadOnly())
//
// A single struct parameter needs no name: its fields are the arguments. A
// pointer or variadic parameter is optional. The results are T, (T, error),
// error or none. A closure has no name, so it must be given one with [Name].
func Func(fn any, namesAndOptions ...any) (*Tool, error) {
	v := reflect.ValueOf(fn)
	if v.Kind() != reflect.Func || v.IsNil() {
		return nil, fmt.Errorf("wield: Func needs a function that is not nil, got %T", fn)
	}
	var (
		names []string
		opts  []Option
	)
	for _, arg := range namesAndOptions {
		switch arg := arg.(type) {
		case string:
			names = append(names, arg)
		case Option:
			opts = append(opts, arg)
		default:
			return nil, fmt.Errorf("wield: Func takes a string for each parameter, then options such as wield.ReadOnly(), got %T", arg)
		}
	}
	name := deriveToolName(v)
	f, err := adaptFunction(v, names)
	if err != nil {
		return nil, fmt.Errorf("wield: Func %s%s: %w", name, strings.TrimPrefix(v.Type().String(), "func"), err)
	}
	return defineTool(name, "", opts, f)
}

// closureNamePattern matches the names that the compiler and package reflect give to anonymous functions.
var closureNamePattern = regexp.MustCompile(`\..*\.(func)?\d+$|^reflect\.(makeFuncStub|methodValueCall)$`)

// deriveToolName returns the tool name for a function or method value, or "" for a closure.
func deriveToolName(fn reflect.Value) string {
	name := runtime.FuncForPC(fn.Pointer()).Name()
	name = strings.TrimSuffix(strings.ReplaceAll(name, "[...]", ""), "-fm")
	name = name[strings.LastIndexByte(name, '/')+1:]
	if closureNamePattern.MatchString(name) {
		return ""
	}
	return naming.Snake(name[strings.LastIndexByte(name, '.')+1:])
}

// adaptFunction adapts fn to take its parameters as one struct.
func adaptFunction(fn reflect.Value, names []string) (*toolFunction, error) {
	t := fn.Type()
	isContext := func(t reflect.Type) bool { return t == reflect.TypeFor[context.Context]() }
	params := slices.DeleteFunc(slices.Collect(t.Ins()), isContext)
	results := slices.Collect(t.Outs())
	returnsError := len(results) > 0 && results[len(results)-1] == reflect.TypeFor[error]()
	if returnsError {
		results = results[:len(results)-1]
	}
	for _, r := range results {
		if (r.Kind() == reflect.Pointer || r.Kind() == reflect.Interface) && r.Implements(reflect.TypeFor[error]()) {
			return nil, fmt.Errorf("the result type %s is an error, and would reach the model as a success; return it last, declared as error", r)
		}
	}
	if len(results) > 1 {
		return nil, fmt.Errorf("the function has too many results (%d besides an error); return T, (T, error) or error, with several values in a struct", len(results))
	}

	f := &toolFunction{resultType: append(results, reflect.TypeFor[struct{}]())[0]}
	takesStruct := len(names) == 0 && len(params) == 1 && isStruct(params[0])
	if takesStruct {
		f.argsType = params[0]
	} else {
		var err error
		if f.argsType, err = newArgumentsStruct(params, names, t.IsVariadic()); err != nil {
			return nil, err
		}
	}
	call := fn.Call
	if t.IsVariadic() {
		call = fn.CallSlice
	}
	f.call = func(ctx context.Context, input any) (any, error) {
		args, v, field := make([]reflect.Value, t.NumIn()), reflect.ValueOf(input).Elem(), 0
		for i := range args {
			switch {
			case isContext(t.In(i)):
				args[i] = reflect.ValueOf(&ctx).Elem()
			case takesStruct:
				args[i] = v
			default:
				args[i] = v.Field(field)
				field++
			}
		}
		returned := call(args)
		if returnsError && !returned[len(returned)-1].IsNil() {
			return nil, returned[len(returned)-1].Interface().(error)
		}
		if len(results) == 0 {
			return struct{}{}, nil
		}
		return returned[0].Interface(), nil
	}
	return f, nil
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

// parameterNamePattern matches the names that encoding/json accepts in a tag.
var parameterNamePattern = regexp.MustCompile(`^[\pL\pN_$@][\pL\pN_$@.:/ -]*$`)

var nonIdentifierPattern = regexp.MustCompile(`[^\pL\p{Nd}_]`)

// newArgumentsStruct returns a struct type with one field for each parameter.
func newArgumentsStruct(params []reflect.Type, names []string, variadic bool) (reflect.Type, error) {
	if len(names) != len(params) {
		return nil, fmt.Errorf("the function has %d parameters besides any context, and %d names were given; pass one name for each, in order", len(params), len(names))
	}
	fields := make([]reflect.StructField, len(params))
	for i, name := range names {
		if !parameterNamePattern.MatchString(name) {
			return nil, fmt.Errorf("%q cannot name a parameter; use letters, digits and underscores", name)
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("two parameters are named %q; parameter names must be unique", name)
		}
		if variadic && i == len(names)-1 {
			name += ",omitempty"
		}
		fields[i] = reflect.StructField{
			Name: fmt.Sprintf("Param%d_%s", i+1, nonIdentifierPattern.ReplaceAllString(names[i], "_")), // Errors include the field name.
			Type: params[i],
			Tag:  reflect.StructTag("json:" + strconv.Quote(name)),
		}
	}
	return reflect.StructOf(fields), nil
}
