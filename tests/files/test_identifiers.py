"""Which columns are identifiers."""

import pytest

from ckmeans.io.identifiers import is_identifier_name

IDENTIFIERS = (
    "id,ID,store_id,CustomerID,customerId,CUSTOMERID,geonameid,jobid,id_client,IDNumber,uuid,#,No.,"
    "ORDERNUMBER,order number,InvoiceNo,ORDERNO,custkey,POSTALCODE,ZipCode,zip,barcode,Unnamed: 0"
)
QUANTITIES = (
    "paid,AMOUNTPAID,unpaid,humid,valid,INVALID,uric acid,thyroid,bid,max_bid,idle,width,casino,"
    "number of orders,NumberOfOrders,num_orders,lines of code,total number,wavenumber,smartphone"
)


@pytest.mark.parametrize("name", IDENTIFIERS.split(","))
def test_names_of_identifiers(name):
    assert is_identifier_name(name)


@pytest.mark.parametrize("name", QUANTITIES.split(","))
def test_names_of_quantities(name):
    assert not is_identifier_name(name)
