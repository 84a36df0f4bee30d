// Loop nests of the kinds that numeric code has, at many sizes, on matrices that are apart and that overlap.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) void
#define FOR(i, n) for (int i = 0; i < (int)(n); i++)
#define MATRICES int n, double a[n][n], double b[n][n], double c[n][n], double *x, double *y
#define COUNT(array) (sizeof array / sizeof *array)

KERNEL gemm_ijk(MATRICES) {
    FOR(i, n)
        FOR(j, n) {
            c[i][j] *= 0.5;
            FOR(k, n) c[i][j] += 1.5 * a[i][k] * b[k][j];
        }
}

KERNEL gemm_ikj(MATRICES) {
    FOR(i, n)
        FOR(k, n)
            FOR(j, n) c[i][j] += a[i][k] * b[k][j];
}

KERNEL gemm_jki(MATRICES) {
    FOR(j, n)
        FOR(k, n)
            FOR(i, n) c[i][j] += a[i][k] * b[k][j];
}

KERNEL syrk(MATRICES) {
    FOR(i, n)
        FOR(j, i + 1)
            FOR(k, n) c[i][j] += a[i][k] * a[j][k];
}

KERNEL trmm(MATRICES) {
    FOR(i, n)
        FOR(j, n) {
            for (int k = i + 1; k < n; k++) b[i][j] += a[k][i] * b[k][j];
            b[i][j] *= 0.01;
        }
}

KERNEL covariance(MATRICES) {
    FOR(i, n)
        for (int j = i; j < n; j++) {
            c[i][j] = 0;
            FOR(k, n) c[i][j] += a[k][i] * a[k][j];
            c[j][i] = c[i][j];
        }
}

KERNEL lu(MATRICES) {
    FOR(i, n)
        for (int j = i; j < n; j++)
            FOR(k, i) c[i][j] -= 0.001 * c[i][k] * c[k][j];
}

KERNEL floyd(MATRICES) {
    FOR(k, n)
        FOR(i, n)
            FOR(j, n) c[i][j] = c[i][j] < c[i][k] + c[k][j] ? c[i][j] : c[i][k] + c[k][j];
}

KERNEL atax(MATRICES) {
    FOR(i, n) {
        double t = 0;
        FOR(j, n) t += a[i][j] * x[j];
        FOR(j, n) y[j] += a[i][j] * t;
    }
}

KERNEL bicg(MATRICES) {
    FOR(i, n) {
        b[0][i] = 0;
        FOR(j, n) {
            y[j] += x[i] * a[i][j];
            b[0][i] += a[i][j] * x[j];
        }
    }
}

KERNEL mvt(MATRICES) {
    FOR(i, n)
        FOR(j, n) y[i] += a[i][j] * x[j];
    FOR(i, n)
        FOR(j, n) y[i] += a[j][i] * x[j];
}

KERNEL gesummv(MATRICES) {
    FOR(i, n) {
        double s = 0, t = 0;
        FOR(j, n) {
            s += a[i][j] * x[j];
            t += b[i][j] * x[j];
        }
        y[i] = 2 * s + t;
    }
}

KERNEL jacobi(MATRICES) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j]);
}

KERNEL seidel(MATRICES) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) c[i][j] = (c[i - 1][j + 1] + c[i][j - 1] + c[i + 1][j - 1]) / 3;
}

KERNEL adi(MATRICES) {
    FOR(i, n) {
        for (int j = 1; j < n; j++) b[j][i] = 0.5 * b[j - 1][i] + a[j][i];
        for (int j = n - 2; j >= 0; j--) c[j][i] = 0.25 * c[j + 1][i] + b[j][i];
    }
}

KERNEL row_prefix(MATRICES) {
    FOR(i, n)
        for (int j = 1; j < n; j++) c[i][j] = 0.5 * c[i][j - 1] + a[i][j];
}

KERNEL transpose(MATRICES) {
    FOR(i, n)
        FOR(j, n) c[j][i] = a[i][j];
}

KERNEL transpose_in_place(MATRICES) {
    FOR(i, n)
        FOR(j, n) c[j][i] = c[i][j] * 0.5 + 1;
}

KERNEL clamp_columns(MATRICES) {
    FOR(j, n)
        FOR(i, n)
            if (a[i][j] > 0.5) c[i][j] = a[i][j];
}

KERNEL fir(MATRICES) {
    FOR(i, n * n - n) {
        double t = 0;
        FOR(k, n / 8) t += x[k] * (&a[0][0])[i + k];
        (&c[0][0])[i] = t;
    }
}

KERNEL convolution(MATRICES) {
    int r = n / 32 + 1;
    FOR(i, n - r)
        FOR(j, n - r) {
            double t = 0;
            FOR(p, r)
                FOR(q, r) t += a[i + p][j + q] * b[p][q];
            c[i][j] = t;
        }
}

KERNEL flat_unsigned(MATRICES) {
    float *p = (float *)c, *q = (float *)a;
    for (unsigned j = 0; j < (unsigned)n; j++)
        for (unsigned i = 0; i < (unsigned)n; i++) memcpy(&p[i * n + j], &q[i * n + j], sizeof *p);
}

KERNEL total_by_columns(MATRICES) {
    uint64_t t = 0, v;
    FOR(j, n)
        FOR(i, n) {
            memcpy(&v, &a[i][j], 8);
            t += v >> 40;
        }
    y[0] = t % 1000;
}

KERNEL row_norms(MATRICES) {
    double t = 0;
    FOR(i, n) {
        double s = 0;
        FOR(j, n) s += a[i][j] * a[i][j];
        t = t > s ? t : s;
    }
    y[0] = t;
}

KERNEL passes(MATRICES) {
    double *p = &a[0][0], *q = &b[0][0], *r = &c[0][0];
    FOR(i, n * n) q[i] = p[i] * 0.5;
    FOR(i, n * n) r[i] = q[i] + p[i];
    FOR(i, n * n) q[i] -= r[i];
}

KERNEL moments(MATRICES) {
    double s = 0, t = 0, *p = &a[0][0];
    FOR(i, n * n) s += p[i];
    FOR(i, n * n) t += p[i] * p[i];
    y[0] = s, y[1] = t;
}

static void (*const kernels[])(MATRICES) = {gemm_ijk,
                                            gemm_ikj,
                                            gemm_jki,
                                            syrk,
                                            trmm,
                                            covariance,
                                            lu,
                                            floyd,
                                            atax,
                                            bicg,
                                            mvt,
                                            gesummv,
                                            jacobi,
                                            seidel,
                                            adi,
                                            row_prefix,
                                            transpose,
                                            transpose_in_place,
                                            clamp_columns,
                                            fir,
                                            convolution,
                                            flat_unsigned,
                                            total_by_columns,
                                            row_norms,
                                            passes,
                                            moments};
static const int sizes[] = {1, 3, 12, 16, 17, 23, 37};
static double memory[3 * 37 * 37 + 2 * 37];

static uint64_t checksum(void) {
    uint64_t sum = 0, bits;
    FOR(i, COUNT(memory)) {
        memcpy(&bits, &memory[i], sizeof bits);
        sum = sum * 31 + (memory[i] == memory[i] ? bits : 0);
    }
    return sum;
}

int main(void) {
    FOR(k, COUNT(kernels))
        FOR(s, COUNT(sizes)) {
            int n = sizes[s];
            const int gaps[] = {n * n, n * n - 1, n, 1, 0};
            FOR(g, COUNT(gaps)) {
                FOR(i, COUNT(memory)) memory[i] = (i * 7 % 23) / 23.0;
                double *a = memory, *b = a + gaps[g], *c = b + gaps[g], *x = c + gaps[g];
                kernels[k](n, (void *)a, (void *)b, (void *)c, x, x + n);
                printf("kernel %d, size %d, gap %d: %llx\n", k, n, gaps[g], (unsigned long long)checksum());
            }
        }
}
