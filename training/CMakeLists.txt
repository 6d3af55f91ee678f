oculax_library(oculax_training
  SOURCES folds.cc linear_models.cc metrics.cc
          fundus/augment.cc fundus/cohort.cc fundus/starter.cc fundus/trainer.cc
  PUBLIC oculax_models
  PRIVATE Eigen3::Eigen opencv_core opencv_imgproc)
