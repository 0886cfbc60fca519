/* Affine maps, as `Warping` in Python defines them. */
#include <string.h>

#include "image.h"

static point moved(point at, point step, int times) {
    return (point){at.x + step.x * (uint64_t)times, at.y + step.y * (uint64_t)times};
}

static bool is_within(const image *im, point at) {
    return at.x >> 32 < (uint64_t)im->width && at.y >> 32 < (uint64_t)im->height;
}

static int clamped(int64_t i, int length) { return i < 0 ? 0 : i < length ? (int)i : length - 1; }

static void bilinear(const image *im, point at, uint8_t *to) {
    enum { WHOLE = 1 << WARP_BITS };
    int64_t x = (int64_t)at.x - (1LL << 31), y = (int64_t)at.y - (1LL << 31);
    int across = (int)(x >> (32 - WARP_BITS) & (WHOLE - 1));
    int down = (int)(y >> (32 - WARP_BITS) & (WHOLE - 1));
    int left = clamped(x >> 32, im->width), right = clamped((x >> 32) + 1, im->width);
    for (int c = 0; c < im->channels; c++) {
        int rows[2];
        for (int r = 0; r < 2; r++) {
            int row = clamped((y >> 32) + r, im->height);
            rows[r] = (pixel_of(im, row, left)[c] * (WHOLE - across) +
                       pixel_of(im, row, right)[c] * across) >>
                      7;
        }
        to[c] = (uint8_t)((rows[0] * (WHOLE - down) + rows[1] * down) >> (2 * WARP_BITS - 7));
    }
}

/* Inlined for each number of channels, so that a copy needs no call. */
static inline void warp_row(const image *source, point at, point across, int width, int filter,
                            const uint8_t *fill, bool vectors, uint8_t *row, int channels) {
    const image im = *source; /* the compiler must otherwise assume that `row` overlaps it */
    for (int x = 0; x < width; x++, row += channels, at = moved(at, across, 1)) {
        if (!is_within(&im, at)) {
            memcpy(row, fill, (size_t)channels);
        } else if (filter == HFB_NEAREST) {
            memcpy(row, row_of(&im, (int)(at.y >> 32)) + (at.x >> 32) * (size_t)channels,
                   (size_t)channels);
        } else {
            int done =
                vectors && channels == 3 ? bilinear_avx2(source, at, across, width - x, row) : 0;
            if (done)
                x += done - 1, row += (ptrdiff_t)(done - 1) * 3, at = moved(at, across, done - 1);
            else
                bilinear(source, at, row);
        }
    }
}

bool warp(image *im, int height, int width, point first, point across, point down, int filter,
          int32_t fill, bool vectors) {
    image to;
    if (filter != HFB_NEAREST && filter != HFB_BILINEAR) return false;
    if (!image_new(&to, height, width, im->channels)) return false;
    const uint8_t colour[3] = {(uint8_t)fill, (uint8_t)(fill >> 8), (uint8_t)(fill >> 16)};
    for (int y = 0; y < height; y++) {
        point at = moved(first, down, y);
        if (im->channels == 3)
            warp_row(im, at, across, width, filter, colour, vectors, row_of(&to, y), 3);
        else
            warp_row(im, at, across, width, filter, colour, vectors, row_of(&to, y), 1);
    }
    image_replace(im, to);
    return true;
}
