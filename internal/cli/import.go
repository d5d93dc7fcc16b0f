package cli

import (
	"fmt"
	"io"

	"github.com/pushsieve/pushsieve/internal/cli/importer"
	"github.com/pushsieve/pushsieve/internal/cli/terminal"
)

type importCmd struct {
	Source string   `arg:"" enum:"pubsub,servicebus" help:"pubsub or servicebus."`
	Files  []string `arg:"" name:"file" help:"The exports, or - for standard input."`
}

func (*importCmd) Help() string {
	return `pubsub reads gcloud's list of subscriptions. servicebus reads ARM templates with their parameters files, ` +
		`az's lists of rules, and the emulator's Config.json. Standard error lists what was not carried over, and the variables to set. ` +
		`The exit status is 0, or 2 if nothing could be imported.

Examples:

  gcloud pubsub subscriptions list --format=json | pushsieve import pubsub - > rules.yaml
  pushsieve import servicebus azuredeploy.json azuredeploy.parameters.json > rules.yaml`
}

func (c *importCmd) Run(streams Streams) error {
	var files []importer.File
	for _, name := range c.Files {
		file, err := readExport(name, streams.In)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	importFiles := importer.ImportPubSub
	if c.Source == "servicebus" {
		importFiles = importer.ImportServiceBus
	}
	result, err := importFiles(files)
	for _, note := range result.Notes {
		fmt.Fprint(streams.Err, note)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(streams.Err, "imported %s to %s\n", terminal.FormatCount(result.RouteCount, "route"), terminal.FormatCount(result.TargetCount, "target"))
	_, err = streams.Out.Write(result.Document)
	return err
}

// readExport reads at most one byte more than importer.MaxFileBytes, which the importer then rejects.
func readExport(path string, stdin io.Reader) (importer.File, error) {
	name, reader, err := openInput(path, stdin)
	if err != nil {
		return importer.File{}, err
	}
	defer reader.Close()
	content, err := io.ReadAll(io.LimitReader(reader, importer.MaxFileBytes+1))
	return importer.File{Name: name, Content: content}, err
}
