// Digits trains a two-layer network: digits DIGITS.csv
//
// Each line of the file holds an image's 64 pixels, from 0 to 16, and then its digit.
package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	tx "example/tensorx"
)

func network(x *tx.Tensor, p []*tx.Tensor) *tx.Tensor {
	return tx.Must(tx.Must(tx.Must(x.Linear(p[0], p[1])).Relu()).Linear(p[2], p[3]))
}

func main() {
	var numbers []float32
	for _, field := range strings.Fields(strings.ReplaceAll(string(tx.Must(os.ReadFile(os.Args[1]))), ",", " ")) {
		numbers = append(numbers, float32(tx.Must(strconv.ParseFloat(field, 32))))
	}
	rows := int64(len(numbers) / 65)
	table := tx.Must(tx.Wrap(numbers, []int64{rows, 65}, nil, true))
	images := tx.Must(tx.Must(tx.Must(table.Narrow(1, 0, 64)).DivScalar(tx.Int(16))).Split(rows*4/5, 0))
	labels := tx.Must(tx.Must(tx.Must(table.Select(1, 64)).ToDtype(tx.INT64)).Split(rows*4/5, 0))

	generator := tx.Must(tx.GeneratorNew(0, tx.CPU))
	var params, ms, vs []*tx.Tensor
	for _, shape := range [][]int64{{64, 64}, {64}, {10, 64}, {10}} {
		p := tx.Must(tx.Must(tx.RandnWith(shape, generator, tx.FLOAT32, tx.CPU)).DivScalar(tx.Int(8)))
		params = append(params, tx.Must(p.SetRequiresGrad(true)))
		ms, vs = append(ms, tx.Must(p.ZerosLike())), append(vs, tx.Must(p.ZerosLike()))
	}

	// Nothing is released by hand: the library asks for a collection as tensors pile up.
	var peak uint64
	for step := int64(1); step <= 300; step++ {
		loss := tx.Must(network(images[0], params).CrossEntropyLoss(labels[0], tx.REDUCTION_MEAN, -100, 0.1))
		grads := tx.Must(tx.Gradients([]*tx.Tensor{loss}, params, nil, false, false))
		rates := []float64{0.01, 0.01, 0.01, 0.01}
		if err := tx.AdamStepBatched(params, grads, ms, vs, rates, 0.9, 0.999, 1e-8, 0.1, step); err != nil {
			panic(err)
		}
		peak = max(peak, tx.Must(tx.LiveBytes(tx.CPU)))
	}

	guesses := tx.Must(network(images[1], params).Argmax(1, false))
	accuracy := tx.Must(tx.Must(tx.Must(guesses.EqTensor(labels[1])).Mean()).Item())
	fmt.Printf("held-out accuracy: %.3f\npeak MiB: %d\n", accuracy.Value(), peak>>20)
}
