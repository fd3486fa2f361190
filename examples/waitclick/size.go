package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A size is a flag's number of bytes. It must be written with a unit, because a bare 64 is unlikely to mean bytes.
type size int64

func (s *size) String() string { return strconv.FormatInt(int64(*s)>>10, 10) + "KB" }

func (s *size) Set(text string) error {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	for unit, bytes := range map[string]float64{"K": 1 << 10, "M": 1 << 20, "G": 1 << 30} {
		number, found := strings.CutSuffix(text, unit)
		n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if found && err == nil && n*bytes >= 1 && n*bytes < math.MaxInt64 {
			*s = size(n * bytes)
			return nil
		}
	}
	return errors.New("write a size such as 512KB, 64MB or 2GB")
}
