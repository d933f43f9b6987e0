"""Vendors' releases, such as emr-7.12.0, and the upstream builds that crossberg launches for them."""
