oculax_library(oculax_dicom_node
  SOURCES association.cc channel.cc courier.cc dicom_node.cc intake.cc listener.cc messages.cc
          spool.cc tls_context.cc pacs/dimse_pacs.cc pacs/move_receiver.cc pacs/multipart.cc
          pacs/pacs.cc pacs/sweep.cc pacs/web_client.cc pacs/web_pacs.cc
  PUBLIC oculax_service
  PRIVATE CURL::libcurl DCMTK::dcmnet OpenSSL::SSL)
