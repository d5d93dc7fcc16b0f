// Command embedded calls a router.Router in process, as a Go program that embeds pushsieve does.
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/router"
)

func main() {
	config := router.Config{
		Listen: os.Getenv("PUSHSIEVE_LISTEN"), Rules: os.Getenv("PUSHSIEVE_RULES"), Audit: os.Getenv("PUSHSIEVE_AUDIT"),
		Allow: strings.Fields(os.Getenv("PUSHSIEVE_ALLOW")), Audience: os.Getenv("PUSHSIEVE_AUDIENCE"), KeysURL: os.Getenv("PUSHSIEVE_KEYS_URL"),
		CallbackURL: os.Getenv("PUSHSIEVE_CALLBACK_URL"),
	}
	handler, err := router.New(context.Background(), config)
	if err == nil {
		err = load.ServeHandler(config.Listen, handler)
	}
	log.Fatal(err)
}
