/* Blurring and sharpening, where a pixel is made from its neighbours. */
#include <stdlib.h>
#include <string.h>

#include "image.h"

static uint16_t weight_of(bell b, int k) {
    uint16_t weight;
    memcpy(&weight, b.weights + (ptrdiff_t)2 * k, sizeof weight);
    return weight;
}

/* Each product is rounded down, so a sum starts with half a unit for each. */
static void start_sums(uint16_t *sums, ptrdiff_t count, bell b) {
    uint16_t start = (uint16_t)(b.count / 2 < 63 ? b.count / 2 : 63);
    for (ptrdiff_t x = 0; x < count; x++) sums[x] = start;
}

bool blur(image *im, bell down, bell across, bool vectors) {
    const loops *loop = loops_for(vectors);
    const int reach = across.count / 2;
    const ptrdiff_t channels = im->channels, size = (ptrdiff_t)row_bytes(im);
    const ptrdiff_t margin = reach * channels, pixel = channels * (ptrdiff_t)sizeof(uint16_t);
    uint16_t *sums = malloc((size_t)(2 * size + 2 * margin) * sizeof *sums);
    image to;
    if (!sums || !image_new(&to, im->height, im->width, im->channels)) {
        free(sums);
        return false;
    }
    uint16_t *line = sums + size + margin; /* after the first pass, with a margin at each end */
    for (int y = 0; y < to.height; y++) {
        start_sums(line, size, down);
        for (int k = 0; k < down.count; k++) {
            int from = padded_index(y + k - down.count / 2, im->height, HFB_REFLECT);
            loop->add_bytes(row_of(im, from), size, weight_of(down, k), line);
        }
        for (int k = -reach; k < reach; k++) {
            int x = k < 0 ? k : to.width + k, from = padded_index(x, to.width, HFB_REFLECT);
            memcpy(line + x * channels, line + from * channels, (size_t)pixel);
        }
        start_sums(sums, size, across);
        for (int k = 0; k < across.count; k++)
            loop->add_words(line + (k - reach) * channels, size, weight_of(across, k), sums);
        loop->to_bytes(sums, size, row_of(&to, y));
    }
    free(sums);
    image_replace(im, to);
    return true;
}

/* The outermost pixels stay as they are. */
bool sharpen(image *im, float factor, bool vectors) {
    image to;
    if (!image_new(&to, im->height, im->width, im->channels)) return false;
    for (int y = 0; y < to.height; y++) {
        memcpy(row_of(&to, y), row_of(im, y), row_bytes(im));
        if (y == 0 || y == to.height - 1) continue;
        const uint8_t *rows[3] = {row_of(im, y - 1), row_of(im, y), row_of(im, y + 1)};
        loops_for(vectors)->sharpen(rows, (ptrdiff_t)row_bytes(im), to.channels, factor,
                                    row_of(&to, y));
    }
    image_replace(im, to);
    return true;
}
