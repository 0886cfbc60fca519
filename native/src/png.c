/* PNG through libdeflate: 8-bit grey, RGB and RGBA that is neither interlaced nor animated. */
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "image.h"

enum { FIRST_CHUNK = 33, CHUNK_OVERHEAD = 12 }; /* a length and a name before, a checksum after */

static size_t number(const uint8_t *at) {
    return (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];
}

static bool is_named(const uint8_t *chunk, const char *name) {
    return memcmp(chunk + 4, name, 4) == 0;
}

static bool is_intact(const uint8_t *chunk) {
    return libdeflate_crc32(0, chunk + 4, number(chunk) + 4) == number(chunk + 8 + number(chunk));
}

/* Transparency, animation, or metadata that can hold an orientation. */
static bool changes_pixels(const uint8_t *chunk) {
    static const char *const KEYWORDS[] = {"XML:com.adobe.xmp", "Raw profile type exif", "exif",
                                           "xmp"};
    if (is_named(chunk, "tEXt") || is_named(chunk, "zTXt") || is_named(chunk, "iTXt")) {
        for (size_t i = 0; i < sizeof KEYWORDS / sizeof *KEYWORDS; i++)
            if (number(chunk) > strlen(KEYWORDS[i]) &&
                memcmp(chunk + 8, KEYWORDS[i], strlen(KEYWORDS[i]) + 1) == 0)
                return true;
    }
    return is_named(chunk, "tRNS") || is_named(chunk, "acTL") || is_named(chunk, "fcTL") ||
           is_named(chunk, "eXIf") || is_named(chunk, "IHDR");
}

bool png_header(const uint8_t *data, size_t size, header *found) {
    if (size < FIRST_CHUNK || memcmp(data, "\x89PNG\r\n\x1a\n\0\0\0\rIHDR", 16) != 0) return false;
    size_t width = number(data + 16), height = number(data + 20);
    int channels = data[25] == 0 ? 1 : data[25] == 2 ? 3 : data[25] == 6 ? 4 : 0;
    if (!width || !height || width > MAX_SIDE || height > MAX_SIDE) return false;
    if (data[24] != 8 || !channels || data[26] || data[27] || data[28]) return false;
    *found = (header){(int)height, (int)width, channels, 1};
    for (size_t at = FIRST_CHUNK; at + CHUNK_OVERHEAD <= size;
         at += CHUNK_OVERHEAD + number(data + at)) {
        if (is_named(data + at, "IEND")) return true;
        if (number(data + at) > size - at - CHUNK_OVERHEAD || changes_pixels(data + at))
            return false;
    }
    return false;
}

static int paeth(int left, int up, int corner) {
    int to_left = abs(up - corner), to_up = abs(left - corner),
        to_corner = abs(left + up - 2 * corner);
    int other = to_up <= to_corner ? up : corner, to_other = to_up <= to_corner ? to_up : to_corner;
    return to_left <= to_other ? left : other;
}

/* One channel at a time would be plainer, but the channels' chains of additions can overlap. */
static inline bool unfilter(uint8_t *restrict row, const uint8_t *restrict up, size_t size,
                            const size_t channels) {
    int left[4] = {0}, corner[4] = {0};
    switch (row[-1]) {
    case 0:
        return true;
    case 1:
        for (size_t x = 0; x < size; x += channels)
            for (size_t c = 0; c < channels; c++)
                left[c] = row[x + c] = (uint8_t)(row[x + c] + left[c]);
        return true;
    case 2:
        for (size_t x = 0; x < size; x++) row[x] = (uint8_t)(row[x] + up[x]);
        return true;
    case 3:
        for (size_t x = 0; x < size; x += channels)
            for (size_t c = 0; c < channels; c++)
                left[c] = row[x + c] = (uint8_t)(row[x + c] + (left[c] + up[x + c]) / 2);
        return true;
    case 4:
        for (size_t x = 0; x < size; x += channels) {
            for (size_t c = 0; c < channels; c++) {
                left[c] = row[x + c] = (uint8_t)(row[x + c] + paeth(left[c], up[x + c], corner[c]));
                corner[c] = up[x + c];
            }
        }
        return true;
    default:
        return false;
    }
}

/* The compressed pixels, in one piece. `joined` is set if that took memory. */
static const uint8_t *compressed(const uint8_t *data, size_t size, size_t *length,
                                 uint8_t **joined) {
    const uint8_t *first = NULL, *next = NULL;
    if (!is_intact(data + 8)) return NULL;
    for (const uint8_t *chunk = data + FIRST_CHUNK; !is_named(chunk, "IEND");
         chunk += CHUNK_OVERHEAD + number(chunk)) {
        if (!is_named(chunk, "IDAT")) { /* the pixels have a checksum of their own */
            if (!is_intact(chunk)) return NULL;
            continue;
        }
        if (!first) {
            first = chunk + 8;
        } else {
            if (chunk != next) return NULL;
            if (!*joined) {
                *joined = malloc(size);
                if (!*joined) return NULL;
                memcpy(*joined, first, *length);
            }
            memcpy(*joined + *length, chunk + 8, number(chunk));
        }
        *length += number(chunk), next = chunk + CHUNK_OVERHEAD + number(chunk);
    }
    return *joined ? *joined : first;
}

bool png_decode(const uint8_t *data, size_t size, header h,
                struct libdeflate_decompressor *inflater, image *im) {
    /* The rows stay where they inflate to: each after a byte that names its filter, and all after
     * a row of zeros, which the first one's filter refers to. */
    if (!image_new(im, h.height + 1, h.width + 1, h.channels)) return false;
    im->height = h.height, im->width = h.width, im->stride = (ptrdiff_t)row_bytes(im) + 1;
    memset(im->owned, 0, (size_t)im->stride);
    im->pixels += im->stride + 1;
    uint8_t *joined = NULL;
    size_t length = 0, inflated = (size_t)im->stride * (size_t)h.height, bytes = row_bytes(im);
    const uint8_t *stream = compressed(data, size, &length, &joined);
    bool done = stream && libdeflate_zlib_decompress(inflater, stream, length, im->pixels - 1,
                                                     inflated, NULL) == LIBDEFLATE_SUCCESS;
    free(joined);
    for (int y = 0; done && y < h.height; y++) {
        uint8_t *row = row_of(im, y), *up = row - im->stride;
        /* With a constant, the compiler keeps the neighbours in registers. */
        done = h.channels == 1   ? unfilter(row, up, bytes, 1)
               : h.channels == 3 ? unfilter(row, up, bytes, 3)
                                 : unfilter(row, up, bytes, 4);
    }
    return done;
}
