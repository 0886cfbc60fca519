/* A batch, image by image: decode, keep a copy in the store, run the operations, write it out. */
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "image.h"

int64_t hfb_interface(void) { return HFB_INTERFACE; }

static bool read_header(const uint8_t *data, int64_t size, header *h) {
    return size > 0 && (png_header(data, (size_t)size, h) || jpeg_header(data, (size_t)size, h));
}

static hfb_shape upright_shape(header h) {
    bool swapped = h.orientation > 4;
    return (hfb_shape){swapped ? h.width : h.height, swapped ? h.height : h.width, h.channels};
}

void hfb_shapes(const uint8_t *const *files, const int64_t *sizes, int64_t count,
                hfb_shape *shapes) {
    for (int64_t i = 0; i < count; i++) {
        header h;
        shapes[i] = read_header(files[i], sizes[i], &h) ? upright_shape(h) : (hfb_shape){0};
    }
}

/* What lasts for one call. Small images that follow each other in the store go in one write. */
enum { WAITING_BYTES = 1 << 16, WAITING_JOBS = 256 };
typedef struct {
    const hfb_batch *batch;
    bool vectors;
    struct libdeflate_decompressor *inflater;
    const hfb_job *waiting[WAITING_JOBS];
    int count;
    size_t size;
    uint8_t *bytes;
} context;

static bool write_all(const context *c, const uint8_t *bytes, size_t size, int64_t at) {
    for (ssize_t written = 0; size; bytes += written, size -= (size_t)written, at += written)
        if ((written = pwrite((int)c->batch->store, bytes, size, at)) <= 0) return false;
    return true;
}

/* Readers take no lock, so a slot is set only after all that it leads to. */
static void publish(const hfb_job *job) {
    __atomic_store_n(job->slot, job->keep_at, __ATOMIC_RELEASE);
}

static void flush(context *c) {
    if (c->count && write_all(c, c->bytes, c->size, c->waiting[0]->keep_at))
        for (int i = 0; i < c->count; i++) publish(c->waiting[i]);
    c->count = 0, c->size = 0;
}

/* A full disk loses the copy, and nothing else. */
static void keep(context *c, const hfb_job *job, image *im) {
    size_t row = row_bytes(im), pixels = row * (size_t)im->height;
    size_t size = (sizeof job->record + pixels + 7) & ~(size_t)7;
    bool follows = c->count && c->waiting[0]->keep_at + (int64_t)c->size == job->keep_at;
    if (!follows || c->count == WAITING_JOBS || c->size + size > WAITING_BYTES) flush(c);
    if (size <= WAITING_BYTES) {
        if (!c->bytes) c->bytes = calloc(1, WAITING_BYTES);
        if (!c->bytes) return;
        uint8_t *to = c->bytes + c->size;
        memcpy(to, job->record, sizeof job->record);
        for (int y = 0; y < im->height; y++)
            memcpy(to + sizeof job->record + (size_t)y * row, row_of(im, y), row);
        c->waiting[c->count++] = job, c->size += size;
        return;
    }
    if (im->stride != (ptrdiff_t)row) { /* a PNG's rows have gaps between them */
        for (int y = 0; y < im->height; y++)
            memmove(im->owned + (size_t)y * row, row_of(im, y), row);
        im->pixels = im->owned, im->stride = (ptrdiff_t)row;
    }
    if (write_all(c, job->record, sizeof job->record, job->keep_at) &&
        write_all(c, im->pixels, pixels, job->keep_at + (int64_t)sizeof job->record))
        publish(job);
}

static bool is_sane(hfb_shape s) {
    return s.height > 0 && s.width > 0 && s.height <= MAX_SIDE && s.width <= MAX_SIDE &&
           (s.channels == 1 || s.channels == 3 || s.channels == 4);
}

static int reduction_towards(hfb_shape stored, hfb_shape wanted) {
    int by = 8;
    while (by > 1 && (stored.height < by * wanted.height || stored.width < by * wanted.width))
        by /= 2;
    return by;
}

/* The base image of a file. If only a crop of it is needed, that is decoded, and `p` moves on. */
static bool decode(context *c, const hfb_job *job, program *p, image *im) {
    header h;
    if (!read_header(job->data, job->size, &h)) return false;
    rect area = {0, 0, h.height, h.width},
         base = {0, 0, (int)job->base.height, (int)job->base.width};
    if (job->data[0] == 0xFF) {
        bool as_stored = h.orientation == 1 && h.height == base.height && h.width == base.width;
        if (as_stored && !job->keep_at && take_crop(p, h.height, h.width, &area))
            base.height = area.height, base.width = area.width;
        int reduction = c->batch->draft ? reduction_towards(upright_shape(h), job->base) : 1;
        if (reduction > 1) {
            area.height = h.height = (h.height + reduction - 1) / reduction;
            area.width = h.width = (h.width + reduction - 1) / reduction;
        }
        if (!jpeg_decode(job->data, (size_t)job->size, h, reduction, area, im)) return false;
    } else {
        if (!c->inflater) c->inflater = libdeflate_alloc_decompressor();
        if (!c->inflater || !png_decode(job->data, (size_t)job->size, h, c->inflater, im))
            return false;
    }
    bool done =
        orient(im, h.orientation) && convert_channels(im, (int)job->base.channels) &&
        resize(im, base.height, base.width, (int)c->batch->base_filter, base, c->batch, c->vectors);
    if (done && job->keep_at) keep(c, job, im);
    return done;
}

static bool transform(const context *c, const hfb_job *job, program p, image *im, void *out) {
    bool mirrored = false;
    hfb_shape during = job->out;
    during.channels = c->batch->channels ? c->batch->channels : during.channels;
    if (!is_sane(job->out) || !is_sane(during)) return false;
    if (!convert_channels(im, (int)during.channels) ||
        !run_program(p, im, &mirrored, c->batch, c->vectors) ||
        !convert_channels(im, (int)job->out.channels))
        return false;
    if (im->height != job->out.height || im->width != job->out.width) return false;
    write_out(im, mirrored, c->batch, c->vectors, out);
    return true;
}

static enum hfb_status run_job(context *c, int64_t index, void *out) {
    const hfb_job *job = &c->batch->jobs[index];
    int64_t length = c->batch->op_count * HFB_OP_LENGTH;
    program p = {0};
    if (length) p = (program){c->batch->ops + index * length, c->batch->ops + (index + 1) * length};
    hfb_shape base = job->base;
    if (!is_sane(base)) return HFB_DECLINED;
    image im = {0};
    bool done = true;
    if (job->is_file) {
        done = decode(c, job, &p, &im);
    } else if (base.height * base.width * base.channels <= job->size) {
        im = (image){(uint8_t *)job->data,
                     base.width * base.channels,
                     (int)base.height,
                     (int)base.width,
                     (int)base.channels,
                     job->data + job->size,
                     NULL};
    } else {
        return HFB_DECLINED;
    }
    done = done && (!out || transform(c, job, p, &im, out));
    free(im.owned);
    return done ? HFB_DONE : HFB_DECLINED;
}

int64_t hfb_run(const hfb_batch *batch, void *const *outs, int64_t start, int64_t stop) {
    context c = {.batch = batch, .vectors = !batch->portable && hfb_has_vectors()};
    int64_t undone = 0;
    for (int64_t i = start; i < stop; i++) {
        int64_t *status = &batch->jobs[i].status;
        if (*status == HFB_TO_DO) *status = run_job(&c, i, outs ? outs[i] : NULL);
        undone += *status != HFB_DONE;
    }
    flush(&c);
    free(c.bytes);
    libdeflate_free_decompressor(c.inflater);
    return undone;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic addition writes to `next` */
void hfb_share(const hfb_batch *batch, void *const *outs, int64_t *next, int64_t stop,
               int64_t piece) {
    for (int64_t start; (start = __atomic_fetch_add(next, piece, __ATOMIC_RELAXED)) < stop;)
        hfb_run(batch, outs, start, start + piece < stop ? start + piece : stop);
}
