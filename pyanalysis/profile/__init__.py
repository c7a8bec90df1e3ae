"""What is known of one launch, as typed values. The sections fill them in and the reports show them."""
