#include <string>
#include <vector>

using namespace std;

namespace stats {

class Histogram {
public:
    Histogram(double width, size_t bins);
    void add(const vector<double> &values);

private:
    size_t bin_of(double value) const { return static_cast<size_t>(value / width_); }

    string title_;
    double width_;
    vector<int> counts_;
};

Histogram::Histogram(double width, size_t bins) : width_(width), counts_(bins) {}

void Histogram::add(const vector<double> &values)
{
    for (double value : values)
        if (bin_of(value) < counts_.size())
            ++counts_[bin_of(value)];
}

}
