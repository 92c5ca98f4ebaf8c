package eval

import (
	"maps"
	"math"
	"slices"
)

// z is the standard normal quantile of a two-sided 95% interval.
const z = 1.959963984540054

// A Rate is a share from 0 to 1, with its 95% Wilson interval. Each case counts
// once, as the mean of its repeats, so repeats reduce noise but do not narrow the interval.
type Rate struct {
	Share float64 `json:"share"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Cases int     `json:"cases"` // the sample size; if it is zero, the other fields are meaningless
}

// A Comparison is the paired difference in [Summary.Right] between two variants, on the cases that both answered.
type Comparison struct {
	Difference float64 `json:"difference"`
	Low        float64 `json:"low"` // with High, the 95% Bonett-Price interval of the difference
	High       float64 `json:"high"`
	Cases      int     `json:"cases"`
	Better     int     `json:"better"` // the number of cases in which this variant scored higher
	Worse      int     `json:"worse"`
	P          float64 `json:"p"` // the two-sided p-value of the exact sign test
}

// computeCaseMeans returns, for each case, the fraction of successes among the answered trials that classify includes.
func computeCaseMeans(trials []Trial, classify func(Trial) (isSuccess, isIncluded bool)) map[int]float64 {
	sums, trialCounts := map[int]float64{}, map[int]float64{}
	for _, t := range trials {
		if isSuccess, isIncluded := classify(t); isIncluded && t.Verdict != Failed {
			trialCounts[t.Case]++
			if isSuccess {
				sums[t.Case]++
			}
		}
	}
	for c, n := range trialCounts {
		sums[c] /= n
	}
	return sums
}

func computeRate(shares map[int]float64) Rate {
	if len(shares) == 0 {
		return Rate{High: 1}
	}
	n, sum := float64(len(shares)), 0.0
	for _, share := range slices.Sorted(maps.Values(shares)) { // A fixed order makes the floating-point sum deterministic.
		sum += share
	}
	p := sum / n
	center, halfWidth := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return Rate{Share: p, Low: min(p, max(0, (center-halfWidth)/(1+z*z/n))), High: max(p, min(1, (center+halfWidth)/(1+z*z/n))), Cases: len(shares)}
}

func compareVariants(base, other map[int]float64) *Comparison {
	c := new(Comparison)
	var sum, sumOfSquares float64
	for _, key := range slices.Sorted(maps.Keys(base)) {
		share, isPaired := other[key]
		if !isPaired {
			continue
		}
		d := share - base[key]
		c.Cases++
		sum, sumOfSquares = sum+d, sumOfSquares+d*d
		if d > 0 {
			c.Better++
		} else if d < 0 {
			c.Worse++
		}
	}
	// The Bonett-Price adjustment adds one pseudo-case in each direction, which keeps the coverage when few cases differ.
	n := float64(c.Cases + 2)
	mean := sum / n
	halfWidth := z * math.Sqrt(((sumOfSquares+2)/n-mean*mean)/n)
	c.Difference, c.Low, c.High, c.P = sum/float64(max(1, c.Cases)), max(-1, mean-halfWidth), min(1, mean+halfWidth), computeSignTest(c.Better, c.Worse)
	return c
}

// computeSignTest returns the two-sided p-value of the exact sign test for a positive and b negative differences.
func computeSignTest(a, b int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	n, tail := a+b, 0.0
	for k := range min(a, b) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}

func computeQuantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
