package jsonwalk

import (
	"strings"
	"testing"
)

func BenchmarkCheck(b *testing.B) {
	for _, c := range []struct{ name, element string }{
		{"objects", `{"sku":"valve-1207","name":"Café filter 3/4\"","quantity":3,"price":12.5,"gift":false}`},
		{"indented", "\n    {\n      \"sku\": \"valve-1207\",\n      \"tags\": [\n        \"brass\"\n      ]\n    }"},
		{"numbers", `-1207.25,3,6.02e23`},
		{"base64", `"` + strings.Repeat("QUJD", 500) + `"`},
		{"escaped", `"` + strings.Repeat(`  at parse(\"caf\u00e9.go\", line 7)\n`, 50) + `"`},
		{"non-ASCII", `"` + strings.Repeat("注文が届きました。", 50) + `"`},
	} {
		src := []byte("[" + strings.Repeat(c.element+",", 100_000/len(c.element)) + "0]")
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(src)))
			for b.Loop() {
				if err := Check(src); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
