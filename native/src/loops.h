/* The loops of `loops` in image.h. A file that includes this defines LOOP, which begins each
 * function, and LOOPS, the name of their table. No loop has a branch that vectors cannot take. */
#include "image.h"

#define INLINE LOOP inline __attribute__((always_inline))

LOOP void split(const uint8_t *restrict pixels, int count, planes to) {
    uint8_t *restrict r = to[0], *restrict g = to[1], *restrict b = to[2];
    for (ptrdiff_t x = 0; x < count; x++)
        r[x] = pixels[3 * x], g[x] = pixels[3 * x + 1], b[x] = pixels[3 * x + 2];
}

LOOP void join(planes from, int count, uint8_t *restrict pixels) {
    for (ptrdiff_t x = 0; x < count; x++)
        pixels[3 * x] = from[0][x], pixels[3 * x + 1] = from[1][x], pixels[3 * x + 2] = from[2][x];
}

INLINE int grey(int r, int g, int b) { return (r * 19595 + g * 38470 + b * 7471 + 0x8000) >> 16; }

LOOP uint32_t sum_of_greys(planes p, int count) {
    uint32_t sum = 0;
    for (int x = 0; x < count; x++) sum += (uint32_t)grey(p[0][x], p[1][x], p[2][x]);
    return sum;
}

LOOP void saturate_run(planes p, int count, float factor) {
    for (int x = 0; x < count; x++) {
        int r = p[0][x], g = p[1][x], b = p[2][x], level = grey(r, g, b);
        p[0][x] = blended(level, r, factor);
        p[1][x] = blended(level, g, factor);
        p[2][x] = blended(level, b, factor);
    }
}

INLINE int larger(int a, int b) { return a > b ? a : b; }
INLINE int smaller(int a, int b) { return a < b ? a : b; }

/* Through bytes of hue, saturation and value. Where the exact hue is a whole number, Pillow's mix
 * of floats and doubles decides between it and the one below, so we round as it does. */
LOOP void shift_hue_run(planes p, int count, int shift) {
    for (int x = 0; x < count; x++) {
        int r = p[0][x], g = p[1][x], b = p[2][x];
        int most = larger(r, larger(g, b)), range = most - smaller(r, smaller(g, b));
        int is_red = r == most, is_green = !is_red & (g == most);
        int before = is_red ? b : is_green ? r : g, after = is_red ? g : is_green ? b : r;
        float divisor = (float)larger(range, 1);
        float rise = (float)(most - before) / divisor, fall = (float)(most - after) / divisor;
        float sixths = (float)((double)(is_red ? 0 : is_green ? 2 : 4) + rise - fall);
        double turn = sixths / 6.0 + 1;
        int hue = ((int)((float)(turn - (int)turn) * 255.0) + shift) & 255;
        int strength = (int)((float)(range * 255) / (float)larger(most, 1));

        int sector = hue * 6 * 32897 >> 23, into = hue * 6 - sector * 255; /* a division by 255 */
        float share = (float)strength / 255, part = (float)(sector & 1 ? into : 255 - into) / 255;
        int least = (int)((float)most * (1 - share) + 0.5F);
        int middle = (int)((float)most * (1 - share * part) + 0.5F);
        /* Bit `sector` of each constant tells whether the channel is the most, or else the least.
         */
        p[0][x] = (uint8_t)(0x61 >> sector & 1 ? most : 0x0C >> sector & 1 ? least : middle);
        p[1][x] = (uint8_t)(0x06 >> sector & 1 ? most : 0x30 >> sector & 1 ? least : middle);
        p[2][x] = (uint8_t)(0x18 >> sector & 1 ? most : 0x43 >> sector & 1 ? least : middle);
    }
}

/* Away from Pillow's SMOOTH filter. `step` leads to the same channel of the next pixel. */
LOOP void sharpen_run(const uint8_t *const rows[3], ptrdiff_t count, ptrdiff_t step, float factor,
                      uint8_t *restrict to) {
    const uint8_t *above = rows[0], *own = rows[1], *below = rows[2];
    for (ptrdiff_t x = step; x < count - step; x++) {
        uint16_t sum =
            (uint16_t)(above[x - step] + above[x] + above[x + step] + own[x - step] + 5 * own[x] +
                       own[x + step] + below[x - step] + below[x] + below[x + step] + 6);
        to[x] = blended((uint16_t)(sum / 13), own[x], factor);
    }
}

INLINE uint16_t high_half(uint16_t a, uint16_t b) { return (uint16_t)((uint32_t)a * b >> 16); }

LOOP void add_bytes(const uint8_t *restrict from, ptrdiff_t count, uint16_t weight,
                    uint16_t *restrict sums) {
    for (ptrdiff_t x = 0; x < count; x++)
        sums[x] = (uint16_t)(sums[x] + high_half((uint16_t)(from[x] << 8), weight));
}

LOOP void add_words(const uint16_t *restrict from, ptrdiff_t count, uint16_t weight,
                    uint16_t *restrict sums) {
    for (ptrdiff_t x = 0; x < count; x++)
        sums[x] = (uint16_t)(sums[x] + high_half(from[x], weight));
}

LOOP void to_bytes(const uint16_t *restrict sums, ptrdiff_t count, uint8_t *restrict to) {
    for (ptrdiff_t x = 0; x < count; x++) to[x] = (uint8_t)((uint16_t)(sums[x] + 128) >> 8);
}

const loops LOOPS = {split,       join,      sum_of_greys, saturate_run, shift_hue_run,
                     sharpen_run, add_bytes, add_words,    to_bytes};
