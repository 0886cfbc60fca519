/* What the kernels share among themselves. */
#ifndef HFBRIDGE_IMAGE_H
#define HFBRIDGE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "hfbridge.h"

enum {
    MAX_SIDE = 1 << 20, /* keeps every product of sizes within 64 bits */
    SLACK = 32,         /* bytes after our own pixels, which vector code may read or write */
};

/* Pixels of one byte a channel. Cropping one or turning it upside down copies nothing. */
typedef struct {
    uint8_t *pixels;
    ptrdiff_t stride;
    int height, width, channels;
    const uint8_t *end; /* of the memory that may be read */
    uint8_t *owned;     /* what to free, if anything */
} image;

typedef struct {
    int top, left, height, width;
} rect;

static inline uint8_t *row_of(const image *im, int y) { return im->pixels + y * im->stride; }
static inline uint8_t *pixel_of(const image *im, int y, int x) {
    return row_of(im, y) + (ptrdiff_t)x * im->channels;
}
static inline size_t row_bytes(const image *im) { return (size_t)im->width * (size_t)im->channels; }

/* pixels.c. A function that changes `im` returns false if it has no memory to. */
bool image_new(image *im, int height, int width, int channels);
void image_replace(image *im, image next);
bool image_for_result(const image *im, image *to);
int padded_index(int64_t i, int length, int padding);
bool is_inside(rect area, int height, int width);
bool crop(image *im, rect area, int padding, int32_t fill);
bool orient(image *im, int exif_orientation);
bool convert_channels(image *im, int channels);
void write_out(const image *im, bool mirrored, const hfb_batch *batch, bool vectors, void *out);

/* instructions.c. What is left of one image's program. */
typedef struct {
    const int64_t *next, *stop;
} program;

bool take_crop(program *p, int height, int width, rect *area);
bool run_program(program p, image *im, bool *mirrored, const hfb_batch *batch, bool vectors);

/* colour.c. A table for each channel, which is put off until something needs the pixels. */
typedef struct {
    bool is_set;
    uint8_t of[3][256];
} tables;

void tables_add(tables *t, int channel, const uint8_t next[256]);
bool tables_apply(tables *t, image *im);
void add_contrast(tables *t, const image *im, float factor, bool vectors);
void add_stretch(tables *t, const image *im);
void add_equalize(tables *t, const image *im);
bool saturate(image *im, float factor, bool vectors);
bool shift_hue(image *im, int shift, bool vectors);

/* filters.c. Weights are 16-bit and sum to 65535. */
typedef struct {
    const uint8_t *weights;
    int count;
} bell;

bool blur(image *im, bell down, bell across, bool vectors);
bool sharpen(image *im, float factor, bool vectors);

/* warp.c. Positions have 32 bits of a pixel, and wrap around. */
enum { WARP_BITS = 14 }; /* of a weight */
typedef struct {
    uint64_t x, y;
} point;

bool warp(image *im, int height, int width, point first, point across, point down, int filter,
          int32_t fill, bool vectors);

/* loops.h. Plain loops, which the compiler makes vector code of, once for each processor. */
enum { RUN = 512 }; /* pixels of a row that are taken apart at a time */
typedef uint8_t planes[3][RUN];
typedef struct {
    void (*split)(const uint8_t *pixels, int count, planes to);
    void (*join)(planes from, int count, uint8_t *pixels);
    uint32_t (*sum_of_greys)(planes p, int count);
    void (*saturate)(planes p, int count, float factor);
    void (*shift_hue)(planes p, int count, int shift);
    void (*sharpen)(const uint8_t *const rows[3], ptrdiff_t count, ptrdiff_t step, float factor,
                    uint8_t *to);
    void (*add_bytes)(const uint8_t *from, ptrdiff_t count, uint16_t weight, uint16_t *sums);
    void (*add_words)(const uint16_t *from, ptrdiff_t count, uint16_t weight, uint16_t *sums);
    void (*to_bytes)(const uint16_t *sums, ptrdiff_t count, uint8_t *to);
} loops;

extern const loops PORTABLE_LOOPS, VECTOR_LOOPS;
static inline const loops *loops_for(bool vectors) {
    return vectors ? &VECTOR_LOOPS : &PORTABLE_LOOPS;
}

/* As Pillow blends: `to` at a factor of 1, and beyond it at more. */
static inline uint8_t blended(int from, int to, float factor) {
    float value = (float)from + factor * (float)(to - from);
    value = value > 0 ? value : 0;
    return (uint8_t)(int)(value < 255 ? value : 255);
}

/* resize.c. Only the `window` of the resized image is computed. */
bool resize(image *im, int height, int width, int filter, rect window, const hfb_batch *batch,
            bool vectors);

/* The source pixels that make each pixel of a resized axis, and their weights. */
enum { WEIGHT_BITS = 22, LOW_BITS = 11 };
typedef struct {
    int length, pitch; /* of the axis, and of each pixel's weights: a multiple of 4 */
    int *first, *count;
    int32_t *weights;
    int16_t *high, *low; /* the same weights in two parts, for 16-bit multiplication */
} taps;

/* avx2.c. Each returns how many rows, bytes or pixels it did, and leaves the rest. */
int across_avx2(const image *from, const image *to, const taps *t);
size_t down_avx2(const image *from, uint8_t *to, const taps *t, int y);
int planes_avx2(const uint8_t *row, int width, bool mirrored, uint8_t *const to[3]);
int bilinear_avx2(const image *from, point at, point across, int count, uint8_t *to);
int floats_avx2(const uint8_t *bytes, int count, hfb_scale scale, float *out);

/* jpeg.c and png.c. A header is false for a file that Pillow might read differently. */
typedef struct {
    int height, width, channels, orientation; /* the size is as stored, before it is turned */
} header;

struct libdeflate_decompressor;

bool jpeg_header(const uint8_t *data, size_t size, header *found);
/* `h` and `area` are those of the image once it is made `reduction` times smaller. */
bool jpeg_decode(const uint8_t *data, size_t size, header h, int reduction, rect area, image *im);
bool png_header(const uint8_t *data, size_t size, header *found);
bool png_decode(const uint8_t *data, size_t size, header h,
                struct libdeflate_decompressor *inflater, image *im);

#endif
