/* The inner loops for AVX2, with the results of the portable ones.
 *
 * A weight has 22 bits and the processor multiplies 16, so each sum is taken twice, for the high
 * and for the low bits of the weights. Other processors get functions that do nothing. */
#include "image.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2")))
#define BOTH_HALVES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

int64_t hfb_has_vectors(void) { return __builtin_cpu_supports("avx2") != 0; }

typedef struct {
    __m256i high, low;
} sums;

/* Two neighbouring weights, in every lane. */
AVX2 static inline __m256i two(const int16_t *weights) {
    int32_t both;
    memcpy(&both, weights, sizeof both);
    return _mm256_set1_epi32(both);
}

AVX2 static inline sums no_sums(void) {
    return (sums){_mm256_setzero_si256(), _mm256_set1_epi32(1 << (WEIGHT_BITS - 1))};
}

AVX2 static inline sums add(sums s, __m256i pairs, __m256i high, __m256i low) {
    return (sums){_mm256_add_epi32(s.high, _mm256_madd_epi16(pairs, high)),
                  _mm256_add_epi32(s.low, _mm256_madd_epi16(pairs, low))};
}

AVX2 static inline __m256i rounded(sums s) {
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_slli_epi32(s.high, LOW_BITS), s.low),
                             WEIGHT_BITS);
}

AVX2 static inline __m256i load_halves(const uint8_t *first, const uint8_t *second) {
    return _mm256_loadu2_m128i((const __m128i *)second, (const __m128i *)first);
}

/* Four rows at a time: two in the halves of each register. Pixels are stored as four bytes, the
 * last of which the next pixel covers, so the first of each row is put right afterwards. */
AVX2 int across_avx2(const image *from, const image *to, const taps *t) {
    const __m256i near = BOTH_HALVES(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1);
    const __m256i far = BOTH_HALVES(6, -1, 9, -1, 7, -1, 10, -1, 8, -1, 11, -1, -1, -1, -1, -1);
    const int length = t->length, pitch = t->pitch, *firsts = t->first, *counts = t->count;
    int y = 0;
    for (; y < to->height; y += 4) {
        const uint8_t *in[4];
        uint8_t *out[4], firsts_of_rows[4] = {0};
        for (int r = 0; r < 4; r++) {
            int row = y + r < to->height ? y + r : to->height - 1;
            in[r] = row_of(from, row), out[r] = row_of(to, row);
            if ((size_t)(from->end - in[r]) < row_bytes(from) + 16) return y;
        }
        const int16_t *high = t->high, *low = t->low;
        for (ptrdiff_t x = 0; x < length; x++, high += pitch, low += pitch) {
            sums a = no_sums(), b = no_sums();
            for (ptrdiff_t k = 0, at = (ptrdiff_t)firsts[x] * 3, count = counts[x]; k < count;
                 k += 4, at += 12) {
                __m256i upper = load_halves(in[0] + at, in[1] + at),
                        lower = load_halves(in[2] + at, in[3] + at);
                __m256i h = two(high + k), l = two(low + k);
                a = add(a, _mm256_shuffle_epi8(upper, near), h, l),
                b = add(b, _mm256_shuffle_epi8(lower, near), h, l);
                h = two(high + k + 2), l = two(low + k + 2);
                a = add(a, _mm256_shuffle_epi8(upper, far), h, l),
                b = add(b, _mm256_shuffle_epi8(lower, far), h, l);
            }
            __m256i words = _mm256_packs_epi32(rounded(a), rounded(b)),
                    bytes = _mm256_packus_epi16(words, words);
            uint64_t even = (uint64_t)_mm256_extract_epi64(bytes, 0),
                     odd = (uint64_t)_mm256_extract_epi64(bytes, 2);
            const uint32_t pixels[4] = {(uint32_t)even, (uint32_t)odd, (uint32_t)(even >> 32),
                                        (uint32_t)(odd >> 32)};
            for (int r = 0; r < 4; r++) memcpy(out[r] + x * 3, &pixels[r], 4);
            if (x == 0)
                for (int r = 0; r < 4; r++) firsts_of_rows[r] = (uint8_t)pixels[r];
        }
        for (int r = 0; r < 4; r++) out[r][0] = firsts_of_rows[r];
    }
    return to->height;
}

/* The row `to` is our own, and so has slack after it. */
AVX2 size_t down_avx2(const image *from, uint8_t *to, const taps *t, int y) {
    const __m256i zero = _mm256_setzero_si256();
    const int16_t *high = t->high + (ptrdiff_t)y * t->pitch,
                  *low = t->low + (ptrdiff_t)y * t->pitch;
    const uint8_t *top = row_of(from, t->first[y]);
    const ptrdiff_t count = t->count[y], stride = from->stride;
    const size_t size = row_bytes(from);
    if ((size_t)(from->end - (stride < 0 ? top : top + (count - 1) * stride)) < size + SLACK)
        return 0;
    for (size_t x = 0; x < size; x += 32) {
        sums a = no_sums(), b = no_sums(), c = no_sums(), d = no_sums();
        for (ptrdiff_t k = 0; k < count; k += 2) {
            const uint8_t *row = top + k * stride + x;
            __m256i upper = _mm256_loadu_si256((const __m256i *)row), h = two(high + k),
                    l = two(low + k);
            __m256i lower =
                _mm256_loadu_si256((const __m256i *)(k + 1 < count ? row + stride : row));
            __m256i left = _mm256_unpacklo_epi8(upper, lower),
                    right = _mm256_unpackhi_epi8(upper, lower);
            a = add(a, _mm256_unpacklo_epi8(left, zero), h, l),
            b = add(b, _mm256_unpackhi_epi8(left, zero), h, l);
            c = add(c, _mm256_unpacklo_epi8(right, zero), h, l),
            d = add(d, _mm256_unpackhi_epi8(right, zero), h, l);
        }
        __m256i left = _mm256_packs_epi32(rounded(a), rounded(b)),
                right = _mm256_packs_epi32(rounded(c), rounded(d));
        _mm256_storeu_si256((__m256i *)(to + x), _mm256_packus_epi16(left, right));
    }
    return size;
}

/* Sixteen pixels at a time. They lie in three registers, and each plane takes bytes from all. */
AVX2 int planes_avx2(const uint8_t *row, int width, bool mirrored, uint8_t *const to[3]) {
    const __m128i forwards =
        _mm_setr_epi8(0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 33, 36, 39, 42, 45);
    const __m128i starts = mirrored ? _mm_sub_epi8(_mm_set1_epi8(45), forwards) : forwards;
    __m128i picks[3][3];
    for (int c = 0; c < 3; c++) {
        for (int part = 0; part < 3; part++) {
            __m128i at = _mm_add_epi8(starts, _mm_set1_epi8((char)(c - 16 * part)));
            picks[c][part] =
                _mm_or_si128(at, _mm_cmpgt_epi8(at, _mm_set1_epi8(15))); /* negative: none */
        }
    }
    int x = 0;
    for (; x + 16 <= width; x += 16) {
        const __m128i *from =
            (const __m128i *)(row + (ptrdiff_t)(mirrored ? width - 16 - x : x) * 3);
        __m128i first = _mm_loadu_si128(from), second = _mm_loadu_si128(from + 1),
                third = _mm_loadu_si128(from + 2);
        for (int c = 0; c < 3; c++) {
            __m128i most = _mm_or_si128(_mm_shuffle_epi8(first, picks[c][0]),
                                        _mm_shuffle_epi8(second, picks[c][1]));
            _mm_storeu_si128((__m128i *)(to[c] + x),
                             _mm_or_si128(most, _mm_shuffle_epi8(third, picks[c][2])));
        }
    }
    return x;
}

/* The two neighbours in one row and the two below them, or false if that nears an edge. */
AVX2 static inline bool neighbours(const image *im, point at, __m128i *found) {
    uint64_t x = at.x >> 32, y = at.y >> 32;
    if (x + 2 >= (uint64_t)im->width || y + 1 >= (uint64_t)im->height) return false;
    const uint8_t *above = row_of(im, (int)y) + 3 * x;
    *found = _mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i *)above),
                                _mm_loadl_epi64((const __m128i *)(above + im->stride)));
    return true;
}

/* From fractions of 32 bits, pairs of weights for the nearer and the further neighbour. */
AVX2 static inline __m256i weights_of(__m256i fractions) {
    __m256i far = _mm256_srli_epi32(fractions, 32 - WARP_BITS);
    return _mm256_or_si256(_mm256_slli_epi32(far, 16),
                           _mm256_sub_epi32(_mm256_set1_epi32(1 << WARP_BITS), far));
}

AVX2 static inline __m256i both_pixels(uint64_t first, uint64_t step) {
    return _mm256_set_m128i(_mm_set1_epi32((int)(uint32_t)(first + step)),
                            _mm_set1_epi32((int)(uint32_t)first));
}

/* Two pixels at a time, one in each half. Each is stored as four bytes, so `to` needs slack. */
AVX2 int bilinear_avx2(const image *from, point at, point across, int count, uint8_t *to) {
    const __m256i upper = BOTH_HALVES(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1);
    const __m256i lower = BOTH_HALVES(8, -1, 11, -1, 9, -1, 12, -1, 10, -1, 13, -1, -1, -1, -1, -1);
    const __m256i bytes = BOTH_HALVES(0, 4, 8, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1);
    const __m256i x_step = _mm256_set1_epi32((int)(uint32_t)(2 * across.x)),
                  y_step = _mm256_set1_epi32((int)(uint32_t)(2 * across.y));
    const image im = *from;
    at.x -= 1ULL << 31, at.y -= 1ULL << 31;
    __m256i xs = both_pixels(at.x, across.x), ys = both_pixels(at.y, across.y);
    int x = 0;
    for (__m128i first, second; x + 2 <= count; x += 2, to += 6) {
        point next = {at.x + across.x, at.y + across.y};
        if (!neighbours(&im, at, &first) || !neighbours(&im, next, &second)) break;
        __m256i four = _mm256_set_m128i(second, first), sideways = weights_of(xs);
        __m256i top = _mm256_madd_epi16(_mm256_shuffle_epi8(four, upper), sideways);
        __m256i bottom = _mm256_madd_epi16(_mm256_shuffle_epi8(four, lower), sideways);
        __m256i rows =
            _mm256_blend_epi16(_mm256_srli_epi32(top, 7), _mm256_slli_epi32(bottom, 9), 0xAA);
        __m256i mixed =
            _mm256_srli_epi32(_mm256_madd_epi16(rows, weights_of(ys)), 2 * WARP_BITS - 7);
        mixed = _mm256_shuffle_epi8(mixed, bytes);
        const int pixels[2] = {_mm256_cvtsi256_si32(mixed), _mm256_extract_epi32(mixed, 4)};
        memcpy(to, &pixels[0], 4), memcpy(to + 3, &pixels[1], 4);
        at = (point){next.x + across.x, next.y + across.y};
        xs = _mm256_add_epi32(xs, x_step), ys = _mm256_add_epi32(ys, y_step);
    }
    return x;
}

AVX2 int floats_avx2(const uint8_t *bytes, int count, hfb_scale scale, float *out) {
    const __m256 offset = _mm256_set1_ps(scale.offset), divisor = _mm256_set1_ps(scale.divisor);
    int x = 0;
    for (; x + 8 <= count; x += 8) {
        __m256i whole = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(bytes + x)));
        _mm256_storeu_ps(out + x,
                         _mm256_div_ps(_mm256_sub_ps(_mm256_cvtepi32_ps(whole), offset), divisor));
    }
    return x;
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"
int64_t hfb_has_vectors(void) { return 0; }
int across_avx2(const image *from, const image *to, const taps *t) { return 0; }
size_t down_avx2(const image *from, uint8_t *to, const taps *t, int y) { return 0; }
int planes_avx2(const uint8_t *row, int width, bool mirrored, uint8_t *const to[3]) { return 0; }
int bilinear_avx2(const image *from, point at, point across, int count, uint8_t *to) { return 0; }
int floats_avx2(const uint8_t *bytes, int count, hfb_scale scale, float *out) { return 0; }
#endif
