// Run gives one row of numbers to an exported model, and prints its outputs: run MODEL.pt2 NUMBER...
package main

import (
	"fmt"
	"os"
	"strconv"

	tx "example/tensorx"
)

func main() {
	var row []float32
	for _, text := range os.Args[2:] {
		row = append(row, float32(tx.Must(strconv.ParseFloat(text, 32))))
	}
	x := tx.Must(tx.Wrap(row, []int64{1, int64(len(row))}, nil, false)) // no copy
	model := tx.Must(tx.ProgramLoad(os.Args[1], "", tx.CPU))
	for _, y := range tx.Must(model.Run([]*tx.Tensor{x})) {
		fmt.Println(tx.Must(tx.Elements[float32](y)))
	}
}
