oculax_library(oculax_cli
  SOURCES archive/cohort_run.cc archive/dicom_folder.cc archive/sweeps.cc batch/children_run.cc
          batch/estimate_printer.cc batch/photo_files.cc batch/photo_list.cc batch/photo_search.cc
          batch/resumable_output.cc commands/backfill.cc commands/bench.cc commands/child.cc
          commands/cohort.cc commands/elongation.cc commands/ledger.cc commands/load.cc
          commands/model.cc commands/predict.cc commands/risk.cc commands/serve.cc commands/spool.cc
          load/load_driver.cc load/recorded_answers.cc options/archive_options.cc options/cli11.cc
          options/connection.cc options/dicom_options.cc options/entry_options.cc options/options.cc
          options/settings.cc output/outputs.cc output/progress.cc output/tally.cc
          output/text_table.cc program.cc
  PUBLIC oculax_server CLI11::CLI11
  PRIVATE indicators::indicators tomlplusplus::tomlplusplus)
target_compile_definitions(oculax_cli PUBLIC CLI11_COMPILE)

add_executable(oculax main.cc)
target_link_libraries(oculax PRIVATE oculax_cli)

add_executable(oculax-train
  train/calibrate.cc train/main.cc train/study.cc train/tabular_check.cc train/train_fundus.cc
  train/train_screen.cc train/train_starter.cc train/train_tabular.cc train/validate.cc)
target_link_libraries(oculax-train PRIVATE oculax_cli oculax_training)
