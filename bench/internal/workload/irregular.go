package workload

import (
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Family is a kind of JSON payload. Every family has the fields that the rules read.
type Family string

// The families. The zero value means Regular.
const (
	// Regular orders are compact, with short and mostly ASCII line items after the fields that rules read.
	Regular Family = "regular"
	// Irregular orders are pretty-printed, with those fields last. Their items differ in every message,
	// and have long non-ASCII and escaped strings, long lists of numbers, or deep nesting.
	Irregular Family = "irregular"
)

// textFragments are parts of JSON strings.
var textFragments = []string{
	"注文を確認しました。", "Заказ отправлен ", "Größe überprüft ", "تم الشحن ", "📦🚚", "replacement part ",
	`\u6ce8\u6587`, `\u00e9t\u00e9 `, `\ud83d\ude00`, `\n\tat com.example.Cart.total(Cart.java:42)`, `C:\\orders\\new `, `\"fragile\" `, `<b>&amp;<\/b>`,
}

// newIrregularOrder returns an order of size bytes, or with no items if fields alone exceed that.
func newIrregularOrder(random *rand.Rand, fields string, size int) string {
	const opening, maxOversizedItems = `{"order":{"items":[`, 5
	closing := "]," + fields + "}}"
	order, separator := []byte(opening), "\n"
	for oversizedCount := 0; oversizedCount < maxOversizedItems; {
		item := separator + newIrregularItem(random, min(size/3, 4000))
		if len(order)+len(item)+len(closing) > size {
			oversizedCount++
			continue
		}
		order, separator = append(order, item...), ",\n"
	}
	return string(order) + strings.Repeat(" ", max(size-len(order)-len(closing), 0)) + closing
}

// newIrregularItem returns a line item in which one member has up to about maxBytes.
func newIrregularItem(random *rand.Rand, maxBytes int) string {
	var name strings.Builder
	var readings []string
	var parts string
	switch byteCount := 1 + random.IntN(maxBytes); random.IntN(3) {
	case 0:
		for name.Len() < byteCount {
			name.WriteString(textFragments[random.IntN(len(textFragments))])
		}
	case 1:
		for range byteCount / 20 {
			precision := []int{-1, 3, 6}[random.IntN(3)]
			readings = append(readings, strconv.FormatFloat(random.NormFloat64()*1e4, 'g', precision, 64))
		}
	default:
		for depth := range min(byteCount/100, 20) {
			parts = fmt.Sprintf(`{"label":"part-%d","parts":[%s]}`, depth, parts)
		}
	}
	item := jsontext.Value(fmt.Sprintf(`{"sku":"SKU-%05d","name":"%s","quantity":%d,"price":%d.%02d,"gift":%t,"readings":[%s],"parts":[%s]}`,
		random.IntN(100000), &name, 1+random.IntN(20), random.IntN(200), random.IntN(100), random.IntN(8) == 0, strings.Join(readings, ","), parts))
	must(0, item.Indent(jsontext.WithIndent(" ")))
	return strings.ReplaceAll(string(item), idMarker, "12345678") // a reading's digits must not be taken for a message id
}
