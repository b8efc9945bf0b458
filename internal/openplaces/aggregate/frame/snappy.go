package frame

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// quickSnappy writes Snappy at the effort that pyarrow spends on it. Arrow's own encoder takes three times as long for a few percent.
type quickSnappy struct{ compress.Codec }

func init() {
	if standard, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, quickSnappy{standard})
	}
}

func (quickSnappy) Encode(to, data []byte) []byte { return s2.EncodeSnappy(to, data) }

func (quickSnappy) EncodeLevel(to, data []byte, _ int) []byte { return s2.EncodeSnappy(to, data) }

// DecodeWithError is what Arrow's reader prefers, since Decode panics on a damaged page.
func (quickSnappy) DecodeWithError(to, data []byte) ([]byte, error) { return s2.Decode(to, data) }
