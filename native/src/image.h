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
static inline size_t row_bytes(const image *im) { return (size_t)im->width * (size_t)im->channels; }

/* pixels.c. A function that changes `im` returns false if it has no memory to. */
bool image_new(image *im, int height, int width, int channels);
void image_replace(image *im, image next);
bool is_inside(rect area, int height, int width);
bool crop(image *im, rect area, int padding, int32_t fill);
bool orient(image *im, int exif_orientation);
bool convert_channels(image *im, int channels);
void write_out(const image *im, bool mirrored, const hfb_batch *batch, bool vectors, void *out);

/* instructions.c. What is left of one image's program. */
typedef struct {
    const int32_t *next, *stop;
} program;

bool take_crop(program *p, int height, int width, rect *area);
bool run_program(program p, image *im, bool *mirrored, const hfb_batch *batch, bool vectors);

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
int planes_avx2(const uint8_t *row, int width, bool mirrored, uint8_t *const planes[3]);
int floats_avx2(const uint8_t *bytes, int count, hfb_scale scale, float *out);

/* jpeg.c and png.c. A header is false for a file that Pillow might read differently. */
typedef struct {
    int height, width, channels, orientation; /* the size is as stored, before it is turned */
} header;

struct libdeflate_decompressor;

bool jpeg_header(const uint8_t *data, size_t size, header *found);
bool jpeg_decode(const uint8_t *data, size_t size, header h, rect area, image *im);
bool png_header(const uint8_t *data, size_t size, header *found);
bool png_decode(const uint8_t *data, size_t size, header h,
                struct libdeflate_decompressor *inflater, image *im);

#endif
