// Command bench measures pushsieve beside a floor and its peers, and prints Markdown. See README.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pushsieve/pushsieve/bench/internal/suite"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

func main() {
	options := suite.Options{Out: os.Stdout, Log: os.Stderr, Jobs: regexp.MustCompile("")}
	flag.Func("suites", "the `list` of suites to run (default "+strings.Join(suite.Names(), ",")+")", listFlagSetter(&options.Suites))
	flag.Func("contenders", "the `list` of contenders to run (default "+strings.Join(suite.Contenders, ",")+")", listFlagSetter(&options.Contenders))
	flag.Func("jobs", "run only the jobs whose names match this `regexp`, in any case", func(pattern string) (err error) {
		options.Jobs, err = regexp.Compile("(?i)" + pattern)
		return err
	})
	flag.Func("sizes", "the `list` of payload sizes for wide, commands and api (default 100B,1KB,100KB,10MB)", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			size, err := workload.ParseSize(text)
			if err != nil {
				return err
			}
			options.Sizes = append(options.Sizes, size)
		}
		return nil
	})
	flag.StringVar((*string)(&options.Family), "family", string(workload.Regular), "the payloads of wide, commands and api: regular or irregular")
	flag.Uint64Var(&options.Seed, "seed", 0, "the seed of the inputs of wide, commands and api")
	flag.Float64Var(&options.Seconds, "seconds", 0, "how long each run lasts (default: each suite's own)")
	flag.IntVar(&options.Messages, "messages", 0, "how many messages each run has, in place of -seconds")
	flag.IntVar(&options.Runs, "runs", 0, "how many runs each median is taken from (default: each suite's own)")
	flag.IntVar(&options.Connections, "connections", 0, "how many requests are kept in flight (default 32)")
	flag.StringVar(&options.Profiles, "profile", "", "write pushsieve's CPU and allocation profiles for each job into this `directory`")
	flag.StringVar(&options.Plot, "plot", "", "the `file` for the plot of the rules suite (default ../docs/rules-cost.svg, if no other flag narrows it)")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := suite.Run(options); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func listFlagSetter(list *[]string) func(string) error {
	return func(text string) error {
		*list = strings.Split(strings.ToLower(text), ",")
		return nil
	}
}
