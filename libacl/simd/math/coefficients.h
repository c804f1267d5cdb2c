/* Polynomials fitted by derive.py, lowest power first. */
#pragma once

/* On [-0.347, 0.347], within 1.4e-08. */
static const float EXP_TERMS[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366277F,
                                  0.0013870724F};

/* On [-0.293, 0.4143], within 4.2e-09. */
static const float LOG_TERMS[] = {-0.49999988F, 0.33333325F,  -0.25001603F,
                                  0.20002007F,  -0.16608667F, 0.14180936F,
                                  -0.13245289F, 0.12910962F,  -0.07624563F};

/* On [0, 0.1716], within 4.2e-12. */
static const double LOG2_RATIO_TERMS[] = {2.885390081790054, 0.9617966733451392, 0.5770835859759121,
                                          0.41167260816344364, 0.3407327685514531};

/* On [0, 1], within 1.4e-09. */
static const float ERF_SMALL_TERMS[] = {0.12837917F,  -0.37612626F,   0.11283579F,  -0.026853347F,
                                        0.005187162F, -0.0007997853F, 7.806903e-05F};

/* On [1, 4], within 7.9e-09. */
static const float ERF_LARGE_TERMS[] = {-1.8496056F,   -2.638963F,     -0.8431687F,   -0.041279294F,
                                        0.0094845295F, -0.0015061275F, 9.6969874e-05F};

/* On [0, 10.27], within 1.6e-08. */
static const float ERFC_TERMS[] = {-0.063549176F, 0.4084759F, -0.12053976F, -0.66435856F,
                                   -0.5582655F,   0.0975094F, 0.35011584F,  -0.072634555F,
                                   -0.20470992F,  0.11875227F};

/* On [0, 0.8], within 4.6e-09. */
static const float SIN_TERMS[] = {-0.16666654F, 0.008332095F, -0.0001950554F};

/* On [0, 0.8], within 1.5e-10. */
static const float COS_TERMS[] = {-0.5F, 0.04166664F, -0.001388713F, 2.441208e-05F};

/* On [0, 0.8], within 1.8e-09. */
static const float TAN_TERMS[] = {0.33333355F,  0.13332468F,    0.054082677F, 0.021162005F,
                                  0.011152945F, -0.0003183905F, 0.0045799306F};

/* On [0, 0.5], within 4.9e-09. */
static const float ASIN_TERMS[] = {0.16666752F, 0.0749531F, 0.04546902F, 0.024185503F,
                                   0.042157013F};

/* On [0, 1], within 1.7e-08. */
static const float ATAN_TERMS[] = {-0.33333153F,  0.19993769F,  -0.14211024F, 0.10665893F,
                                   -0.075519934F, 0.043209426F, -0.01636652F, 0.0029203598F};
