package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte

//go:noinline
func fill() {
	for i := 0; i < 16; i++ {
		kept = append(kept, make([]byte, 8<<20))
	}
}

func main() {
	fill()
	runtime.GC()
	if pprof.WriteHeapProfile(os.Stdout) != nil {
		os.Exit(1)
	}
}
