"""The C source that `to_c` fills in."""

from string import Template

SOURCE = Template("""\
/* A model exported by skdssgp. C99 or C++; link with -lm.
 *
 * x holds one row, in the order of ${p}_columns. A missing cell is NAN, and a text cell is the
 * code that ${p}_category gives. Dates and durations are seconds, dates from 1970-01-01 (in UTC
 * if they have a zone). Compile without -ffast-math, and with -ffp-contract=off, to get the same
 * scores as the estimator.
 *
 * Compile or include this file once. To use it as a header elsewhere, first define
 * ${p}_DECLARATIONS_ONLY.
 */
#ifndef ${p}_INCLUDED
#define ${p}_INCLUDED
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { ${p}_n_columns = $n_columns };
extern const char *const ${p}_columns[$n_columns];

/* The code of a UTF-8 text in a text column: NAN for a missing cell or a null pointer, -1 if it is
 * unseen, and -3 if it could be more than one category. A row with that scores NAN. */
double ${p}_category(int column, const char *text);
$declarations
#ifndef ${p}_DECLARATIONS_ONLY
const char *const ${p}_columns[] = {$columns};

$tables
double ${p}_category(int column, const char *text) {
    if (!text) return NAN;
    switch (column) {
$cases    default: return -1;
    }
}

$definitions#endif

#ifdef __cplusplus
}
#endif
#endif
""")

NUMBER_CODE = Template("""\
/* The code of a number among n sorted pairs of a key and a code, or -1. */
static double ${p}_find(double key, const double *pairs, int n) {
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (pairs[2 * middle] < key) low = middle + 1; else high = middle;
    }
    return low < n && pairs[2 * low] == key ? pairs[2 * low + 1] : -1;
}

/* The code of a number: among the first n pairs, or rounded to a float among the next m. */
static double ${p}_number_code(double x, const double *pairs, int n, int m) {
    double code = isnan(x) ? NAN : ${p}_find(x, pairs, n);
    return code == -1 && fabs(x) < 16777216 ? ${p}_find((float)x, pairs + 2 * n, m) : code;
}

/* The value of one of n categories; then come those for missing and unseen cells. */
static double ${p}_lookup(double code, const double *values, int n) {
    return values[isnan(code) ? n : code >= 0 && code < n && code == (int)code ? (int)code : n + 1];
}
""")

TEXT_CODE = Template("""\
/* Whether the first letters of a text are a word, in which A to Z may be folded to a to z. */
static int ${p}_spells(const char *text, size_t length, const char *word, int folds) {
    size_t i;
    for (i = 0; i < length; i++)
        if (word[i] != (folds && text[i] >= 'A' && text[i] <= 'Z' ? text[i] + 32 : text[i]))
            return 0;
    return !word[length];
}

/* The code of a text: as it is, without its outer spaces, in lower case, or as the number that it
 * spells. The texts from n_exact on are those in lower case. */
static double ${p}_text_code(const char *text, const char *const *texts, const double *codes,
                             int n_exact, const double *pairs, int n, int m) {
    size_t length = strlen(text);
    char *end;
    double x;
    int pass, i;
    for (pass = 0; pass < 2; pass++) {
        for (i = 0; texts[i] && (pass || i < n_exact); i++)
            if (${p}_spells(text, length, texts[i], i >= n_exact))
                return codes[i] == -2 ? NAN : codes[i];
        while (length && text[length - 1] == ' ') length--;
        for (; length && *text == ' '; text++) length--;
    }
    x = strtod(text, &end);
    if (!length || end != text + length || strspn(text, " +-.0123456789eE") < length) return -1;
    return ${p}_number_code(x, pairs, n, m);
}
""")


# The declarations and the definitions of each kind of model.
CLASSIFIER = (
    Template("""\
enum { ${p}_n_classes = $n_classes, ${p}_n_scores = $n_scores };
extern const char *const ${p}_classes[$n_classes];
/* Writes ${p}_n_scores scores: the logit of the second class, or with more classes one each. */
void ${p}_decision_function(const double *x, double *scores);
/* The place of the predicted class in ${p}_classes, or -1 if the row has no score. */
int ${p}_predict(const double *x);
/* Writes ${p}_n_classes probabilities. */
void ${p}_predict_proba(const double *x, double *probabilities);
"""),
    Template("""\
const char *const ${p}_classes[] = {$classes};

void ${p}_decision_function(const double *x, double *scores) {
$steps
    (void)x;
}

int ${p}_predict(const double *x) {
    double scores[${p}_n_classes] = {$threshold};
    int k, best = 0;
    ${p}_decision_function(x, scores + ${p}_n_classes - ${p}_n_scores);
    if (isnan(scores[${p}_n_classes - 1])) return -1;
    for (k = 1; k < ${p}_n_classes; k++) best = scores[k] > scores[best] ? k : best;
    return best;
}

void ${p}_predict_proba(const double *x, double *probabilities) {
    double *p = probabilities, top = -INFINITY, total = 0;
    int k;
    p[0] = 0;
    ${p}_decision_function(x, p + ${p}_n_classes - ${p}_n_scores);
    for (k = 0; k < ${p}_n_classes; k++) top = fmax(top, p[k]);
    for (k = 0; k < ${p}_n_classes; k++) total += p[k] = exp(p[k] - top);
    for (k = 0; k < ${p}_n_classes; k++) p[k] /= total;
}
"""),
)

REGRESSOR = (
    Template("""\
/* The predicted value. */
double ${p}_predict(const double *x);
"""),
    Template("""\
double ${p}_predict(const double *x) {
    double scores[1];
$steps
    (void)x;
    return scores[0];
}
"""),
)
