package retention

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
	"scrubber/internal/textfile"
)

const (
	receiptFormat  = 1
	maxReceiptSize = 16 << 20
)

// Receipt stands in for an output that was deleted on purpose. Its format is that of openplaces.
type Receipt struct {
	Format      int        `json:"format"`
	RecipeID    string     `json:"recipe_id"`
	AdminID     unitOrNull `json:"admin_id"`
	DeletedAt   string     `json:"deleted_at"`
	Partitions  []string   `json:"partitions"`
	SourceBytes int64      `json:"source_size_bytes"`
	// SourceModified is in Unix seconds.
	SourceModified float64    `json:"source_mtime"`
	Consumers      []Consumer `json:"consumers_verified"`
	Reclaimed      int64      `json:"size_bytes_reclaimed"`
}

// Consumer is an output that was complete when its input was deleted.
type Consumer struct {
	RecipeID string     `json:"recipe_id"`
	AdminID  unitOrNull `json:"admin_id"`
	// Path is relative to the data root.
	Path string `json:"path"`
}

// unitOrNull is an admin ID that is stored as null for the whole world.
type unitOrNull recipe.AdminID

func (u unitOrNull) MarshalJSON() ([]byte, error) {
	if recipe.AdminID(u) == recipe.Global {
		return []byte("null"), nil
	}
	return json.Marshal(string(u))
}

func (r Receipt) sourceModified() time.Time {
	if r.SourceModified == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(r.SourceModified * 1e3))
}

// writeReceipt records the deletion of a stack that is about to happen.
func (r *Root) writeReceipt(ctx context.Context, doomed stack, receipt Receipt) error {
	receipt.Format, receipt.DeletedAt = receiptFormat, r.Store.Now().UTC().Format(time.RFC3339)
	receipt.SourceBytes, receipt.Reclaimed = doomed.bytes(), doomed.bytes()
	receipt.SourceModified = float64(doomed.modified().UnixMicro()) / 1e6
	receipt.Partitions, receipt.Consumers = []string{}, append([]Consumer{}, receipt.Consumers...)
	if file := doomed.main(); file != nil {
		receipt.SourceBytes = file.Size
		if isParquet(file.Key) {
			facts, err := r.readTable(ctx, *file)
			if err != nil {
				return err
			}
			receipt.Partitions = append(receipt.Partitions, facts.coverage...)
		}
	}
	text, err := json.MarshalIndent(receipt, "", "  ")
	if err == nil {
		_, err = r.Store.Write(ctx, dataroot.ReceiptKey(doomed.key), bytes.NewReader(append(text, '\n')), store.Condition{})
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted, since its receipt could not be written: %w", err)
	}
	return nil
}

// storedReceipt is what lies where a receipt would.
type storedReceipt struct {
	Receipt
	// file is nil if nothing does.
	file *store.Object
	// defect is why it does not count, or empty. A foreign one may yet count for other programs.
	defect  string
	foreign bool
}

func (s storedReceipt) valid() bool { return s.file != nil && s.defect == "" }

func (v *view) receipt(ctx context.Context, key string) (storedReceipt, error) {
	file, err := v.file(ctx, key)
	if file == nil || err != nil {
		return storedReceipt{}, err
	}
	return v.receipts.get(key, func() (storedReceipt, error) {
		if file.Size > maxReceiptSize {
			return storedReceipt{file: file, defect: "is too large to be one", foreign: true}, nil
		}
		raw, _, err := v.Store.Read(ctx, key, maxReceiptSize)
		if errors.Is(err, fs.ErrNotExist) {
			return storedReceipt{}, nil
		}
		stored := parseReceipt(raw)
		stored.file = file
		return stored, err
	})
}

func parseReceipt(raw []byte) (stored storedReceipt) {
	text, err := textfile.Decode(raw)
	if err == nil {
		err = json.Unmarshal(text, &stored.Receipt)
	}
	_, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err != nil:
		return storedReceipt{defect: "cannot be read: " + err.Error(), foreign: misshapen}
	case stored.Format != receiptFormat:
		return storedReceipt{defect: fmt.Sprintf("has format %d, where this version knows %d", stored.Format, receiptFormat), foreign: true}
	}
	return stored
}

// presence is what can be said of a consumer that a receipt records.
type presence int

const (
	gone presence = iota
	present
	outOfReach
)

// presenceOf counts a consumer that has a receipt of its own as present.
func (v *view) presenceOf(ctx context.Context, consumer Consumer) (presence, error) {
	key, inside := v.Config.Key(consumer.Path)
	if !inside {
		return outOfReach, nil
	}
	if file, err := v.file(ctx, key); file != nil || err != nil {
		return present, err
	}
	if receipt, err := v.receipt(ctx, dataroot.ReceiptKey(key)); receipt.valid() || err != nil {
		return present, err
	}
	if _, local := v.Store.(store.Disk); local {
		if _, err := v.Store.Stat(ctx, key); errors.Is(err, store.ErrLink) {
			return outOfReach, nil
		}
	}
	return gone, nil
}

// stale reports whether every consumer that a receipt records is known to be gone.
func (v *view) stale(ctx context.Context, receipt storedReceipt) (bool, error) {
	for _, consumer := range receipt.Consumers {
		if found, err := v.presenceOf(ctx, consumer); found != gone || err != nil {
			return false, err
		}
	}
	return len(receipt.Consumers) > 0, nil
}
