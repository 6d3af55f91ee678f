target_sources(oculax_torch PRIVATE fit/learner.cc screen/screen_loss.cc)

oculax_library(oculax_training
  SOURCES study_output.cc cohort/augment.cc cohort/camera_effects.cc cohort/cohort.cc
          cohort/labelled_photos.cc cohort/sampler.cc fit/checkpoint.cc fit/downloads.cc
          fit/fitter.cc fit/initial_weights.cc fit/pytorch_file.cc fit/recipes.cc fit/site_model.cc
          fit/trainer.cc myopia/elongation/elongation_check.cc
          myopia/elongation/elongation_cohort.cc myopia/elongation/elongation_output.cc
          myopia/elongation/elongation_study.cc myopia/elongation/length_models.cc
          myopia/forecast/forecast_cohort.cc myopia/forecast/forecast_fit.cc
          myopia/forecast/forecast_scores.cc myopia/forecast/forecast_study.cc
          myopia/risk/follow_up.cc myopia/risk/risk_check.cc myopia/risk/risk_cohort.cc
          myopia/risk/risk_data.cc myopia/risk/risk_output.cc myopia/risk/risk_procedure.cc
          myopia/risk/risk_scores.cc myopia/risk/risk_study.cc myopia/risk/xgboost_trees.cc
          myopia/site_check.cc myopia/study.cc score/cross_validation.cc
          score/cross_validation_report.cc score/fundus_report.cc score/scoring.cc
          score/site_check.cc screen/forgeries.cc screen/screen_scores.cc screen/screen_training.cc
          screen/views.cc starter/lessons.cc starter/population_head.cc starter/recipe.cc
          starter/starter.cc starter/starter_scores.cc statistics/conformal.cc statistics/folds.cc
          statistics/linear_models.cc statistics/metrics.cc statistics/ridge.cc
  PUBLIC oculax_models oculax_myopia oculax_html oculax_pictures oculax_torch
  PRIVATE CURL::libcurl Eigen3::Eigen opencv_core opencv_imgcodecs opencv_imgproc
          ${SVM_LIBRARY} ${XGBOOST_LIBRARY})
