// From bytes to bytes, with one table of 256 entries for each channel. The channels are last, and an item is a pixel.
typedef struct {
    const void *entries;
    ptrdiff_t channels;
} qs_channel_table;

void qs_channel_table_step(const void *parameters, const qs_work *work);
